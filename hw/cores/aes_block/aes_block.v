// Unprotected AES-128 on FOBOS's plain block interface: a block on pdi, its key on sdi, and the
// ciphertext on do. Byte 0 is the top byte. A round takes two cycles: the S-boxes, then the rest.
// It is a target for CPA. The first S-box outputs enter a cleared register, and the ciphertext
// overwrites the state of round 9; the S-boxes are still in both of those cycles.
module aes_block (
    input  wire         clk,
    input  wire         rst,
    input  wire [127:0] pdi_data,
    input  wire         pdi_valid,
    output wire         pdi_ready,
    input  wire [127:0] sdi_data,
    input  wire         sdi_valid,
    output wire         sdi_ready,
    output wire [127:0] do_data,
    output wire         do_valid,
    input  wire         do_ready
);
  localparam [1:0] IDLE = 0, SUBSTITUTE = 1, MIX = 2, DONE = 3;
  localparam [7:0] LAST_CONSTANT = 8'h36;

  function [7:0] double(input [7:0] value);
    double = {value[6:0], 1'b0} ^ (8'h1b & {8{value[7]}});
  endfunction

  reg [1:0] phase_q;
  reg [7:0] constant_q;
  reg [127:0] state_q, substituted_q, key_q;
  reg sboxes_on_q;  // off once their last result is taken

  wire start = phase_q == IDLE && pdi_valid && sdi_valid;
  wire last_round = constant_q == LAST_CONSTANT;
  wire [159:0] operands = {key_q[23:0], key_q[31:24], state_q} & {160{sboxes_on_q}};
  wire [159:0] results;
  wire [127:0] shifted, mixed, next_key;

  genvar i;
  generate
    for (i = 0; i < 20; i = i + 1) begin : sboxes
      aes_sbox #(.SHARES(1), .PIPELINED(0)) sbox (
          .clk(1'b0), .en_i(1'b0), .rnd_i(36'h0), .byte_i(operands[8*i+:8]), .byte_o(results[8*i+:8])
      );
    end
    for (i = 0; i < 16; i = i + 1) begin : bytes
      localparam COLUMN = i - i % 4;
      wire [7:0] own = shifted[127-8*i-:8], below = shifted[127-8*(COLUMN+(i+1)%4)-:8];
      assign shifted[127-8*i-:8] = substituted_q[127-8*((i+4*(i%4))%16)-:8];
      assign mixed[127-8*i-:8] = double(own ^ below) ^ below
          ^ shifted[127-8*(COLUMN+(i+2)%4)-:8] ^ shifted[127-8*(COLUMN+(i+3)%4)-:8];
    end
  endgenerate

  wire [31:0] word0 = key_q[127:96] ^ results[159:128] ^ {constant_q, 24'h0};
  wire [31:0] word1 = key_q[95:64] ^ word0, word2 = key_q[63:32] ^ word1;
  assign next_key = {word0, word1, word2, key_q[31:0] ^ word2};

  always @(posedge clk)
    if (rst || (do_valid && do_ready)) begin
      phase_q       <= IDLE;
      sboxes_on_q   <= 1'b0;
      substituted_q <= 0;
    end else if (start) begin
      phase_q     <= SUBSTITUTE;
      sboxes_on_q <= 1'b1;
      constant_q  <= 8'h01;
      state_q     <= pdi_data ^ sdi_data;
      key_q       <= sdi_data;
    end else if (phase_q == SUBSTITUTE) begin
      phase_q       <= MIX;
      sboxes_on_q   <= !last_round;
      substituted_q <= results[127:0];
      key_q         <= next_key;
    end else if (phase_q == MIX) begin
      phase_q <= last_round ? DONE : SUBSTITUTE;
      state_q <= (last_round ? shifted : mixed) ^ key_q;
      if (!last_round) constant_q <= double(constant_q);
    end

  assign pdi_ready = start;
  assign sdi_ready = start;
  assign do_valid  = phase_q == DONE;
  assign do_data   = state_q;
endmodule
