// The DUT's end of FOBOS's 4-bit link; docs/protocols.md gives the words and the timing. A vector is
// loaded whole; then the core runs while the link is silent; then the output goes out in one burst.
module wrapper_control #(
    parameter WORD_NIBBLES     = 16,  // of the output
    parameter MAX_OUTPUT_BYTES = 8192
) (
    input  wire       clk,
    input  wire       rst,
    input  wire [3:0] din,
    input  wire       di_valid,
    output wire       di_ready,
    output wire [3:0] dout,
    output wire       do_valid,
    input  wire       do_ready,
    output reg        error_o,     // the last vector was refused
    output wire       clear_o,     // for one cycle between vectors
    output wire [2:0] push_o,      // din is for rdi, sdi or pdi
    output wire       last_o,      // with push_o: that instruction's bytes end here
    input  wire [2:0] overflow_i,
    input  wire [2:0] partial_i,
    input  wire       warm_i,      // the randomness is ready
    output wire       running_o,
    input  wire       word_i,      // a word of the output is stored at this edge
    input  wire       empty_i,     // it is the first, and cannot be read in the next cycle
    output wire       sending_o,
    input  wire [3:0] nibble_i     // zero unless sending_o
);
  localparam [15:0] PDI = 16'h00C0, SDI = 16'h00C1, RDI = 16'h00C2, EXPECT = 16'h0081, COMMAND = 16'h0080;
  localparam [3:0] NONE = 0, PDI_FULL = 1, SDI_FULL = 2, RDI_FULL = 3, OUTPUT_LENGTH = 4,
      PARTIAL_WORD = 5, UNKNOWN_WORD = 6;
  localparam INSTRUCTION = 0, LOAD = 1, WARM = 2, RUN = 3, PAUSE = 4, SEND = 5, NOTICE = 6, CLEAR = 7;

  reg [7:0] state_q;  // one-hot, so that nothing the core or the link sees can glitch
  reg [27:0] instruction_q;
  reg [2:0] target_q;  // one-hot: rdi, sdi, pdi
  reg [16:0] count_q;  // nibbles that are left in this state
  reg [15:0] expected_q;  // bytes of output
  reg [15:0] notice_q;  // sent over and over in place of the output, if not zero
  reg unknown_q;

  wire [15:0] word = instruction_q[27:12], value = {instruction_q[11:0], din};
  assign {running_o, sending_o, clear_o} = {state_q[RUN], state_q[SEND], state_q[CLEAR]};
  assign last_o = count_q == 1;
  assign push_o = target_q & {3{state_q[LOAD] && di_valid}};

  wire bad_length = expected_q == 0 || {16'h0, expected_q} > MAX_OUTPUT_BYTES;
  wire [3:0] fault = unknown_q ? UNKNOWN_WORD : overflow_i[0] ? PDI_FULL : overflow_i[1] ? SDI_FULL
      : overflow_i[2] ? RDI_FULL : partial_i != 0 ? PARTIAL_WORD : bad_length ? OUTPUT_LENGTH : NONE;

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
        count_q       <= last_o ? 17'd8 : count_q - 1'b1;
        if (last_o && word[15:4] == PDI[15:4]) begin
          target_q <= {word == RDI, word == SDI, word == PDI};
          if (word[3:0] > RDI[3:0]) unknown_q <= 1'b1;
          if (value != 0) enter(LOAD, {value, 1'b0});
        end else if (last_o && word == EXPECT) expected_q <= value;
        else if (last_o && word == COMMAND && value[0]) begin
          error_o <= fault != NONE;
          if (fault == NONE) enter(warm_i ? RUN : WARM, expected_nibbles);
          else begin
            // FOBOS's controllers are deaf for the first cycles after a start.
            notice_q <= {12'hBAD, fault};
            enter(PAUSE, 16);
          end
        end else if (last_o && word == COMMAND && value[1]) begin
          notice_q <= 16'hAAAA;  // what FOBOS 3 waits for after it asks for randomness
          enter(PAUSE, 16);
        end else if (last_o && word != 0 && word[15:3] != COMMAND[15:3]) unknown_q <= 1'b1;
      end
    end else if (state_q[LOAD]) begin
      if (di_valid && last_o) enter(INSTRUCTION, 8);
      else if (di_valid) count_q <= count_q - 1'b1;
    end else if (state_q[WARM]) begin
      if (warm_i) enter(RUN, expected_nibbles);
    end else if (running_o) begin
      if (word_i && count_q > WORD_NIBBLES[16:0]) count_q <= count_q - WORD_NIBBLES[16:0];
      else if (word_i && empty_i) enter(PAUSE, 1);
      else if (word_i) enter(SEND, expected_nibbles);
    end else if (state_q[PAUSE]) begin
      if (!last_o) count_q <= count_q - 1'b1;
      else if (notice_q == 0) enter(SEND, expected_nibbles);
      else enter(NOTICE, notice_q[12] && expected_q != 0 ? expected_nibbles : 17'd8);
    end else if (do_valid) begin
      if (do_ready) begin
        notice_q <= {notice_q[11:0], notice_q[15:12]};
        if (last_o) enter(CLEAR, 0);
        else count_q <= count_q - 1'b1;
      end
    end else begin
      if (clear_o) enter(INSTRUCTION, 8);
      else enter(CLEAR, 0);
      notice_q  <= 0;
      unknown_q <= 1'b0;
    end

  assign di_ready = state_q[INSTRUCTION] || state_q[LOAD];
  assign do_valid = state_q[SEND] || state_q[NOTICE];
  assign dout     = nibble_i | (notice_q[15:12] & {4{state_q[NOTICE]}});
endmodule
