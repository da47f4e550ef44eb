// Everything on the DUT but the core: FOBOS's 4-bit link on one side, API buses on the other.
// docs/dut-link.md gives the words and the timing. A vector is loaded whole; then the core leaves
// its reset and runs while the link is silent; then the output goes out in one burst.
// With an output of two words or more, the wrapper adds no cycle to the core's busy time.
module dut_wrapper #(
    parameter SHARES        = 2,
    parameter W             = 32,
    parameter SDI_SHARES    = SHARES,
    parameter SW            = W,
    parameter RW            = 192,  // 0 for a core without rdi
    parameter PRNG          = 1,
    parameter PDI_ADDRESS_W = 10,   // each FIFO holds 2 ** ADDRESS_W words
    parameter SDI_ADDRESS_W = 8,
    parameter RDI_ADDRESS_W = 10,
    parameter DO_ADDRESS_W  = 10
) (
    input  wire                        clk,
    input  wire                        rst,
    input  wire [                 3:0] din,
    input  wire                        di_valid,
    output wire                        di_ready,
    output wire [                 3:0] dout,
    output wire                        do_valid,
    input  wire                        do_ready,
    output reg                         error_o,     // the last vector was refused
    output wire                        core_rst_o,
    output wire [        SHARES*W-1:0] pdi_data_o,
    output wire                        pdi_valid_o,
    input  wire                        pdi_ready_i,
    output wire [   SDI_SHARES*SW-1:0] sdi_data_o,
    output wire                        sdi_valid_o,
    input  wire                        sdi_ready_i,
    output wire [(RW > 0 ? RW : 1)-1:0] rdi_data_o,
    output wire                        rdi_valid_o,
    /* verilator lint_off UNUSEDSIGNAL */  // when RW is 0
    input  wire                        rdi_ready_i,
    /* verilator lint_on UNUSEDSIGNAL */
    input  wire [        SHARES*W-1:0] do_data_i,
    input  wire                        do_valid_i,
    output wire                        do_ready_o
);
  localparam [15:0] PDI = 16'h00C0, SDI = 16'h00C1, RDI = 16'h00C2, EXPECT = 16'h0081, COMMAND = 16'h0080;
  localparam [3:0] NONE = 0, PDI_FULL = 1, SDI_FULL = 2, RDI_FULL = 3, OUTPUT_LENGTH = 4,
      PARTIAL_WORD = 5, UNKNOWN_WORD = 6;
  localparam INSTRUCTION = 0, LOAD = 1, WARM = 2, RUN = 3, PAUSE = 4, SEND = 5, NOTICE = 6, CLEAR = 7;
  localparam WORD_NIBBLES = SHARES * W / 4, MAX_OUTPUT_BYTES = (SHARES * W / 8) << DO_ADDRESS_W;

  reg [7:0] state_q;  // one-hot, so that nothing the core or the link sees can glitch
  reg [27:0] instruction_q;
  reg [2:0] target_q;  // one-hot: rdi, sdi, pdi
  reg [16:0] count_q;  // nibbles that are left in this state
  reg [15:0] expected_q;  // bytes of output
  reg [15:0] notice_q;  // sent over and over in place of the output, if not zero
  reg unknown_q;

  wire [15:0] word = instruction_q[27:12], value = {instruction_q[11:0], din};
  wire running = state_q[RUN], clear = state_q[CLEAR], last = count_q == 1;
  wire [2:0] push = target_q & {3{state_q[LOAD] && di_valid}};
  wire [2:0] overflow, partial;
  wire warm, no_output_yet;
  wire [3:0] output_nibble;

  wire bad_length = expected_q == 0 || {16'h0, expected_q} > MAX_OUTPUT_BYTES;
  wire [3:0] fault = unknown_q ? UNKNOWN_WORD : overflow[0] ? PDI_FULL : overflow[1] ? SDI_FULL
      : overflow[2] ? RDI_FULL : partial != 0 ? PARTIAL_WORD : bad_length ? OUTPUT_LENGTH : NONE;

  input_fifo #(.LANES(SHARES), .W(W), .ADDRESS_W(PDI_ADDRESS_W)) pdi (
      .clk(clk), .clear_i(clear), .nibble_i(din), .push_i(push[0]),
      .overflow_o(overflow[0]), .partial_o(partial[0]),
      .running_i(running), .word_o(pdi_data_o), .valid_o(pdi_valid_o), .ready_i(pdi_ready_i)
  );

  input_fifo #(.LANES(SDI_SHARES), .W(SW), .ADDRESS_W(SDI_ADDRESS_W)) sdi (
      .clk(clk), .clear_i(clear), .nibble_i(din), .push_i(push[1]),
      .overflow_o(overflow[1]), .partial_o(partial[1]),
      .running_i(running), .word_o(sdi_data_o), .valid_o(sdi_valid_o), .ready_i(sdi_ready_i)
  );

  generate
    if (RW > 0) begin : masked
      rdi_source #(.RW(RW), .PRNG(PRNG), .ADDRESS_W(RDI_ADDRESS_W)) rdi (
          .clk(clk), .rst(rst), .clear_i(clear), .last_i(last), .nibble_i(din), .push_i(push[2]),
          .overflow_o(overflow[2]), .partial_o(partial[2]), .warm_o(warm),
          .running_i(running), .word_o(rdi_data_o), .valid_o(rdi_valid_o), .ready_i(rdi_ready_i)
      );
    end else begin : plain
      reg offered_q;  // randomness for a core that takes none: the wrong bitstream
      always @(posedge clk) offered_q <= !clear && (offered_q || push[2]);
      assign {overflow[2], partial[2], warm, rdi_data_o, rdi_valid_o} = {offered_q, 4'b0100};
    end
  endgenerate

  output_fifo #(.LANES(SHARES), .W(W), .ADDRESS_W(DO_ADDRESS_W)) out (
      .clk(clk), .clear_i(clear), .word_i(do_data_i), .push_i(running && do_valid_i),
      .empty_o(no_output_yet), .sending_i(state_q[SEND]), .nibble_o(output_nibble),
      .pop_i(state_q[SEND] && do_ready)
  );

  task enter(input integer state, input [16:0] count);
    begin
      state_q <= 8'd1 << state;
      count_q <= count;
    end
  endtask

  wire [16:0] expected_nibbles = {expected_q, 1'b0};

  always @(posedge clk)
    if (rst) begin
      enter(CLEAR, 0);
      expected_q <= 0;
      error_o    <= 1'b0;
    end else if (state_q[INSTRUCTION]) begin
      if (di_valid) begin
        instruction_q <= {instruction_q[23:0], din};
        count_q       <= last ? 17'd8 : count_q - 1'b1;
        if (last && word[15:4] == PDI[15:4]) begin
          target_q <= {word == RDI, word == SDI, word == PDI};
          if (word[3:0] > RDI[3:0]) unknown_q <= 1'b1;
          if (value != 0) enter(LOAD, {value, 1'b0});
        end else if (last && word == EXPECT) expected_q <= value;
        else if (last && word == COMMAND && value[0]) begin
          error_o <= fault != NONE;
          if (fault == NONE) enter(warm ? RUN : WARM, expected_nibbles);
          else begin
            // FOBOS's controllers are deaf for the first cycles after a start.
            notice_q <= {12'hBAD, fault};
            enter(PAUSE, 16);
          end
        end else if (last && word == COMMAND && value[1]) begin
          notice_q <= 16'hAAAA;  // what FOBOS 3 waits for after it asks for randomness
          enter(PAUSE, 16);
        end else if (last && word != 0 && word[15:3] != COMMAND[15:3]) unknown_q <= 1'b1;
      end
    end else if (state_q[LOAD]) begin
      if (di_valid && last) enter(INSTRUCTION, 8);
      else if (di_valid) count_q <= count_q - 1'b1;
    end else if (state_q[WARM]) begin
      if (warm) enter(RUN, expected_nibbles);
    end else if (running) begin
      if (do_valid_i && count_q > WORD_NIBBLES[16:0]) count_q <= count_q - WORD_NIBBLES[16:0];
      else if (do_valid_i && no_output_yet) enter(PAUSE, 1);
      else if (do_valid_i) enter(SEND, expected_nibbles);
    end else if (state_q[PAUSE]) begin
      if (!last) count_q <= count_q - 1'b1;
      else if (notice_q == 0) enter(SEND, expected_nibbles);
      else enter(NOTICE, notice_q[12] && expected_q != 0 ? expected_nibbles : 17'd8);
    end else if (do_valid) begin
      if (do_ready) begin
        notice_q <= {notice_q[11:0], notice_q[15:12]};
        if (last) enter(CLEAR, 0);
        else count_q <= count_q - 1'b1;
      end
    end else begin
      if (clear) enter(INSTRUCTION, 8);
      else enter(CLEAR, 0);
      notice_q  <= 0;
      unknown_q <= 1'b0;
    end

  assign di_ready   = state_q[INSTRUCTION] || state_q[LOAD];
  assign do_valid   = state_q[SEND] || state_q[NOTICE];
  assign dout       = output_nibble | (notice_q[15:12] & {4{state_q[NOTICE]}});
  assign core_rst_o = !running;
  assign do_ready_o = running;
endmodule
