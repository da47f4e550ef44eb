// The controller between its byte streams and the DUT link. docs/protocols.md is its
// specification. It acts only on a frame with a right CRC, and until it has replied it hears
// nothing but a STOCK.
module controller #(
    parameter [31:0] CLOCK_HZ         = 100000000,
    parameter [63:0] BUILD_ID         = 0,
    parameter        VECTOR_ADDRESS_W = 15,   // up to 16, like the next
    parameter        RESULT_ADDRESS_W = 14,
    parameter        TERM_ADDRESS_W   = 11    // up to 13; 0 leaves out all that draws vectors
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
  localparam [7:0] VERSION = 2;
  localparam [7:0] IDENTIFY = 8'h01, RUN = 8'h02, TEMPLATE = 8'h03, STOCK = 8'h04, DRAW = 8'h05;
  localparam [3:0] DONE = 0, TOO_LARGE = 5, BAD_REQUEST = 6, NO_SESSION = 7, NOT_STOCKED = 8;
  localparam [4:0] HEADER_BYTES = 27, IDENTITY_BYTES = 20;
  localparam FIRST_DIVIDER = CLOCK_HZ / 1000000;
  localparam CAN_DRAW = TERM_ADDRESS_W != 0;
  localparam [1:0] LISTEN = 0, START = 1, WORK = 2, REPLY = 3;

  wire [31:0] clock_hz = CLOCK_HZ;
  wire [159:0] identity = {
    "FOBC", VERSION, VECTOR_ADDRESS_W[7:0], RESULT_ADDRESS_W[7:0], clock_hz, BUILD_ID, TERM_ADDRESS_W[7:0]
  };

  reg [1:0] state_q;
  wire [7:0] request_byte;
  wire request_valid, request_end, request_good;

  frame_receiver requests (
      .clk(clk), .rst(rst), .data_i(rx_data_i), .valid_i(rx_valid_i),
      .data_o(request_byte), .valid_o(request_valid), .end_o(request_end), .good_o(request_good)
  );

  reg [4:0] header_bytes_q;
  reg [VECTOR_ADDRESS_W:0] loaded_q;
  reg overflow_q;
  reg missed_q;  // a part of this frame
  reg [7:0] sequence_q, command_q;
  /* verilator lint_off UNUSEDSIGNAL */  // the stock's tag, where nothing draws
  reg [199:0] settings_q;
  /* verilator lint_on UNUSEDSIGNAL */
  wire listening = state_q == LISTEN && !missed_q;
  wire has_header = header_bytes_q == HEADER_BYTES;
  wire too_short = loaded_q[VECTOR_ADDRESS_W:2] == 0;  // the CRC's four bytes follow the header
  wire identifying = command_q == IDENTIFY, drawn = CAN_DRAW && command_q == DRAW;
  wire is_batch = command_q == RUN || drawn, streams = drawn && settings_q[179];
  wire is_request = request_good && listening && !(CAN_DRAW && command_q == STOCK);
  wire loads_vector = request_valid && listening && has_header && command_q == RUN;

  always @(posedge clk)
    if (request_end) {header_bytes_q, loaded_q, overflow_q, missed_q} <= 0;
    else if (request_valid && !listening) missed_q <= 1'b1;
    else if (request_valid) begin
      if (header_bytes_q == 0) sequence_q <= request_byte;
      if (header_bytes_q == 1) command_q <= request_byte;
      if (!has_header) {settings_q, header_bytes_q} <= {settings_q[191:0], request_byte, header_bytes_q + 1'b1};
      else if (loaded_q[VECTOR_ADDRESS_W]) overflow_q <= 1'b1;
      else loaded_q <= loaded_q + 1'b1;
    end

  reg session_q, has_run_q;
  reg [7:0] run_sequence_q;
  wire stocked;
  // A repeated request gets the stored reply, and fires no trigger.
  wire is_repeat = has_run_q && sequence_q == run_sequence_q;
  wire [3:0] refusal =
      identifying || (CAN_DRAW && command_q == TEMPLATE) ? DONE
      : !is_batch || too_short ? BAD_REQUEST
      : !session_q ? NO_SESSION  // after a reset it cannot know whether it has run this batch before
      : overflow_q ? TOO_LARGE : drawn && !is_repeat && !stocked ? NOT_STOCKED : DONE;
  wire accepts = is_request && is_batch && refusal == DONE && !is_repeat;

  wire [VECTOR_ADDRESS_W-1:0] vector_address, stock_write_address, stock_read_address;
  wire [RESULT_ADDRESS_W:0] result_bytes;
  wire [7:0] stored_byte, drawn_byte, new_result_byte, result_byte;
  wire [15:0] operations;
  wire [31:0] digest;
  wire [2:0] run_status;
  wire working, result_write, stock_write, drawn_valid, checked;
  /* verilator lint_off UNUSEDSIGNAL */  // where nothing draws
  wire draw, taken, output_write, check;
  /* verilator lint_on UNUSEDSIGNAL */

  block_ram #(.ADDRESS_W(VECTOR_ADDRESS_W)) vectors (
      .clk(clk), .write_i(loads_vector || stock_write),
      .write_address_i(stock_write ? stock_write_address : loaded_q[VECTOR_ADDRESS_W-1:0]),
      .write_data_i(request_byte),
      .read_address_i(drawn ? stock_read_address : vector_address), .read_data_o(stored_byte)
  );

  generate
    if (CAN_DRAW) begin : drawing
      wire [TERM_ADDRESS_W-1:0] term_address;
      wire [31:0] term;
      wire term_write;

      // The vector of a trigger without an operation is too short to reach the stock.
      stock_receiver #(.VECTOR_ADDRESS_W(VECTOR_ADDRESS_W), .TERM_ADDRESS_W(TERM_ADDRESS_W)) stock (
          .clk(clk), .rst(rst), .data_i(request_byte), .valid_i(request_valid), .end_i(request_end),
          .good_i(request_good), .listening_i(listening), .spoil_i(loads_vector && loaded_q[4]),
          .tag_i(settings_q[183:180]), .ready_o(stocked), .use_i(accepts && drawn),
          .used_half_o(stock_read_address[VECTOR_ADDRESS_W-1]),
          .stock_write_o(stock_write), .stock_address_o(stock_write_address),
          .term_write_o(term_write), .term_address_o(term_address), .term_o(term)
      );

      vector_drawer #(.STOCK_ADDRESS_W(VECTOR_ADDRESS_W - 1), .TERM_ADDRESS_W(TERM_ADDRESS_W)) drawer (
          .clk(clk), .rst(rst), .start_i(state_q == START && drawn),
          .term_write_i(term_write), .term_address_i(term_address), .term_i(term),
          .stock_address_o(stock_read_address[VECTOR_ADDRESS_W-2:0]), .stock_i(stored_byte),
          .draw_i(draw), .data_o(drawn_byte), .valid_o(drawn_valid), .take_i(taken && drawn),
          .output_write_i(output_write), .output_i(new_result_byte),
          .check_i(check), .checked_o(checked), .digest_o(digest)
      );
    end else begin : whole_vectors
      assign {stocked, stock_write, stock_write_address, stock_read_address} = 0;
      assign {drawn_byte, drawn_valid, checked, digest} = 0;
    end
  endgenerate

  batch_runner #(.VECTOR_ADDRESS_W(VECTOR_ADDRESS_W), .RESULT_ADDRESS_W(RESULT_ADDRESS_W)) runner (
      .clk(clk), .rst(rst), .rise_i(rise_i), .fall_i(fall_i), .start_i(state_q == START),
      .reset_first_i(settings_q[178]), .drawn_i(drawn), .trigger_mode_i(settings_q[177:176]),
      .trigger_delay_i(settings_q[175:144]), .trigger_length_i(settings_q[143:112]),
      .timeout_i(settings_q[111:80]), .gap_i(settings_q[79:48]), .vectors_i(settings_q[47:32]),
      .vector_bytes_i(settings_q[31:16]), .output_bytes_i(settings_q[15:0]),
      .busy_o(working), .status_o(run_status), .operations_o(operations),
      .vector_address_o(vector_address), .vector_data_i(drawn ? drawn_byte : stored_byte),
      .vector_valid_i(!drawn || drawn_valid), .vector_taken_o(taken),
      .draw_o(draw), .output_write_o(output_write), .check_o(check), .checked_i(checked), .digest_i(digest),
      .result_bytes_o(result_bytes), .result_data_o(new_result_byte), .result_write_o(result_write),
      .trigger_o(trigger_o), .dut_rst(dut_rst), .din(din), .di_valid(di_valid), .di_ready(di_ready),
      .dout(dout), .do_valid(do_valid), .do_ready(do_ready)
  );

  reg [3:0] refusal_q;
  reg [2:0] head_q;  // bytes sent of the sequence number, the status and the operations
  reg [RESULT_ADDRESS_W:0] body_q;  // bytes sent of the data
  reg fetched_q, in_body_q, last_q;

  wire has_results = is_batch && refusal_q == DONE;
  wire [3:0] status = has_results ? {1'b0, run_status} : refusal_q;
  wire [RESULT_ADDRESS_W:0] body_bytes =
      has_results ? result_bytes : identifying ? {{RESULT_ADDRESS_W - 4{1'b0}}, IDENTITY_BYTES} : 0;
  wire [31:0] head = {sequence_q, 4'h0, status, operations};
  // The results of a DRAW precede its status, so that they can go while it works.
  wire at_body = head_q == (drawn ? 3'd1 : 3'd4), body_left = body_q != body_bytes;
  wire [7:0] reply_byte =
      !in_body_q ? head[31-8*head_q[1:0]-:8] : identifying ? identity[159-8*body_q[4:0]-:8] : result_byte;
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
        if (is_request) begin
          {state_q, refusal_q, head_q} <= {accepts ? START : REPLY, refusal, 3'd0};
          body_q <= 0;
          if (identifying) {session_q, has_run_q} <= 2'b10;
        end
        START: begin
          {has_run_q, run_sequence_q, divider_o} <= {1'b1, sequence_q, settings_q[199:184]};
          if (!working) state_q <= streams ? REPLY : WORK;
        end
        WORK: if (!working) state_q <= REPLY;
        default:
        if (!fetched_q) begin
          fetched_q <= !(at_body && !body_left && has_results && working);
          in_body_q <= at_body && body_left;
          last_q    <= head_q[2] ? body_q + 1'b1 == body_bytes : head_q == 3 && !body_left;
        end else if (reply_ready) begin
          fetched_q <= 1'b0;
          if (in_body_q) body_q <= body_q + 1'b1;
          else head_q <= head_q + 1'b1;
          if (last_q) state_q <= LISTEN;
        end
      endcase

  assign idle_o = state_q == LISTEN && !request_good && !working && sender_idle;
endmodule
