// The controller between its byte streams and the DUT link. docs/serial-protocol.md is its
// specification. It acts only on a frame with a right CRC, and hears nothing until it has replied.
module controller #(
    parameter [31:0] CLOCK_HZ         = 100000000,
    parameter [63:0] BUILD_ID         = 0,
    parameter        VECTOR_ADDRESS_W = 15,   // up to 16, like the next
    parameter        RESULT_ADDRESS_W = 14
) (
    input  wire        clk,
    input  wire        rst,
    input  wire [ 7:0] rx_data_i,
    input  wire        rx_valid_i,
    output wire [ 7:0] tx_data_o,
    output wire        tx_valid_o,
    input  wire        tx_ready_i,
    output wire        idle_o,
    output reg  [15:0] divider_o,
    input  wire        rise_i,
    input  wire        fall_i,
    output wire        trigger_o,
    output wire        dut_rst,
    output wire [ 3:0] din,
    output wire        di_valid,
    input  wire        di_ready,
    input  wire [ 3:0] dout,
    input  wire        do_valid,
    output wire        do_ready
);
  localparam [7:0] VERSION = 1, IDENTIFY = 8'h01, RUN = 8'h02;
  localparam [2:0] DONE = 0, TOO_LARGE = 5, BAD_REQUEST = 6, NO_SESSION = 7;
  localparam [4:0] HEADER_BYTES = 27, IDENTITY_BYTES = 19;
  localparam FIRST_DIVIDER = CLOCK_HZ / 1000000;
  localparam [1:0] LISTEN = 0, START = 1, WORK = 2, REPLY = 3;

  wire [31:0] clock_hz = CLOCK_HZ;
  wire [151:0] identity = {
    "FOBC", VERSION, VECTOR_ADDRESS_W[7:0], RESULT_ADDRESS_W[7:0], clock_hz, BUILD_ID
  };

  reg [1:0] state_q;
  wire [7:0] request_byte;
  wire request_valid, request_end, request_good;

  frame_receiver requests (
      .clk(clk), .rst(rst), .deaf_i(state_q != LISTEN), .data_i(rx_data_i), .valid_i(rx_valid_i),
      .data_o(request_byte), .valid_o(request_valid), .end_o(request_end), .good_o(request_good)
  );

  reg [4:0] header_bytes_q;
  reg [VECTOR_ADDRESS_W:0] loaded_q;
  reg overflow_q;
  reg [7:0] sequence_q, command_q;
  /* verilator lint_off UNUSEDSIGNAL */  // reserved flags
  reg [199:0] settings_q;
  /* verilator lint_on UNUSEDSIGNAL */
  wire has_header = header_bytes_q == HEADER_BYTES;
  wire too_short = loaded_q[VECTOR_ADDRESS_W:2] == 0;  // the CRC's four bytes follow the header

  always @(posedge clk)
    if (request_end) {header_bytes_q, loaded_q, overflow_q} <= 0;
    else if (request_valid && state_q == LISTEN) begin
      if (header_bytes_q == 0) sequence_q <= request_byte;
      if (header_bytes_q == 1) command_q <= request_byte;
      if (!has_header) {settings_q, header_bytes_q} <= {settings_q[191:0], request_byte, header_bytes_q + 1'b1};
      else if (loaded_q[VECTOR_ADDRESS_W]) overflow_q <= 1'b1;
      else loaded_q <= loaded_q + 1'b1;
    end

  wire [VECTOR_ADDRESS_W-1:0] vector_address;
  wire [RESULT_ADDRESS_W:0] result_bytes;
  wire [7:0] vector_byte, new_result_byte, result_byte;
  wire [15:0] operations;
  wire [2:0] run_status;
  wire working, result_write;

  block_ram #(.ADDRESS_W(VECTOR_ADDRESS_W)) vectors (
      .clk(clk), .write_i(request_valid && has_header && state_q == LISTEN),
      .write_address_i(loaded_q[VECTOR_ADDRESS_W-1:0]), .write_data_i(request_byte),
      .read_address_i(vector_address), .read_data_o(vector_byte)
  );

  batch_runner #(.VECTOR_ADDRESS_W(VECTOR_ADDRESS_W), .RESULT_ADDRESS_W(RESULT_ADDRESS_W)) runner (
      .clk(clk), .rst(rst), .rise_i(rise_i), .fall_i(fall_i), .start_i(state_q == START),
      .reset_first_i(settings_q[178]), .trigger_mode_i(settings_q[177:176]),
      .trigger_delay_i(settings_q[175:144]), .trigger_length_i(settings_q[143:112]),
      .timeout_i(settings_q[111:80]), .gap_i(settings_q[79:48]), .vectors_i(settings_q[47:32]),
      .vector_bytes_i(settings_q[31:16]), .output_bytes_i(settings_q[15:0]),
      .busy_o(working), .status_o(run_status), .operations_o(operations),
      .vector_address_o(vector_address), .vector_data_i(vector_byte),
      .result_bytes_o(result_bytes), .result_data_o(new_result_byte), .result_write_o(result_write),
      .trigger_o(trigger_o), .dut_rst(dut_rst), .din(din), .di_valid(di_valid), .di_ready(di_ready),
      .dout(dout), .do_valid(do_valid), .do_ready(do_ready)
  );

  reg session_q, has_run_q;
  reg [7:0] run_sequence_q;
  reg [2:0] refusal_q;
  reg [2:0] head_q;  // bytes sent of the four that open every reply
  reg [RESULT_ADDRESS_W:0] body_q;  // bytes sent of the rest
  reg fetched_q, last_q;

  wire identifying = command_q == IDENTIFY, refused = refusal_q != DONE, in_body = head_q[2];
  wire [2:0] status = refused || identifying ? refusal_q : run_status;
  wire [RESULT_ADDRESS_W:0] body_bytes =
      refused ? 0 : identifying ? {{RESULT_ADDRESS_W - 4{1'b0}}, IDENTITY_BYTES} : result_bytes;
  wire [31:0] head = {sequence_q, 5'h0, status, operations};
  wire [7:0] reply_byte =
      !in_body ? head[31-8*head_q[1:0]-:8] : identifying ? identity[151-8*body_q[4:0]-:8] : result_byte;
  wire reply_ready, sender_idle;

  block_ram #(.ADDRESS_W(RESULT_ADDRESS_W)) results (
      .clk(clk), .write_i(result_write && !result_bytes[RESULT_ADDRESS_W]),
      .write_address_i(result_bytes[RESULT_ADDRESS_W-1:0]), .write_data_i(new_result_byte),
      .read_address_i(body_q[RESULT_ADDRESS_W-1:0]), .read_data_o(result_byte)
  );

  frame_sender replies (
      .clk(clk), .rst(rst), .data_i(reply_byte), .last_i(last_q), .valid_i(fetched_q),
      .ready_o(reply_ready), .idle_o(sender_idle),
      .data_o(tx_data_o), .valid_o(tx_valid_o), .ready_i(tx_ready_i)
  );

  always @(posedge clk)
    if (rst) begin
      {state_q, session_q, has_run_q, fetched_q} <= {LISTEN, 3'b000};
      divider_o <= FIRST_DIVIDER[15:0];
    end else
      case (state_q)
        LISTEN:
        if (request_good) begin
          {state_q, refusal_q, head_q} <= {REPLY, DONE, 3'd0};
          body_q <= 0;
          if (identifying) {session_q, has_run_q} <= 2'b10;
          else if (command_q != RUN || too_short) refusal_q <= BAD_REQUEST;
          // After a reset it cannot know whether it has run this batch before.
          else if (!session_q) refusal_q <= NO_SESSION;
          else if (overflow_q) refusal_q <= TOO_LARGE;
          // A repeated request gets the stored reply, and fires no trigger.
          else if (!has_run_q || sequence_q != run_sequence_q) state_q <= START;
        end
        START: begin
          {has_run_q, run_sequence_q, divider_o} <= {1'b1, sequence_q, settings_q[199:184]};
          if (!working) state_q <= WORK;
        end
        WORK: if (!working) state_q <= REPLY;
        default:
        if (!fetched_q) begin
          fetched_q <= 1'b1;
          last_q    <= in_body ? body_q + 1'b1 == body_bytes : head_q == 3 && body_bytes == 0;
        end else if (reply_ready) begin
          fetched_q <= 1'b0;
          if (in_body) body_q <= body_q + 1'b1;
          else head_q <= head_q + 1'b1;
          if (last_q) state_q <= LISTEN;
        end
      endcase

  assign idle_o = state_q == LISTEN && !request_good && !working && sender_idle;
endmodule
