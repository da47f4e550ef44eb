// Trivium (De Canniere and Preneel), unrolled to W bits a cycle, behind a register.
// The seed is K80..K1 and then IV80..IV1, and bit 0 of a word comes first in the key stream.
// With live_i low the state's three constant ones are left out, so a zero seed gives only zeros.
module trivium #(
    parameter W = 64
) (
    input  wire         clk,
    input  wire         reseed_i,
    input  wire [159:0] seed_i,
    input  wire         live_i,
    output reg  [W-1:0] word_o,
    output reg          valid_o,
    input  wire         ready_i
);
  localparam WARM_UP = (1152 + W - 1) / W;

  reg [288:1] state_q, s;
  reg [W-1:0] stream;
  reg [10:0] warming_q;
  reg t1, t2, t3;

  integer i;
  always @* begin
    s = state_q;
    for (i = 0; i < W; i = i + 1) begin
      t1 = s[66] ^ s[93];
      t2 = s[162] ^ s[177];
      t3 = s[243] ^ s[288];
      stream[i] = t1 ^ t2 ^ t3;
      t1 = t1 ^ (s[91] & s[92]) ^ s[171];
      t2 = t2 ^ (s[175] & s[176]) ^ s[264];
      t3 = t3 ^ (s[286] & s[287]) ^ s[69];
      s = {s[287:178], t2, s[176:94], t1, s[92:1], t3};
    end
  end

  always @(posedge clk)
    if (reseed_i) begin
      state_q   <= {{3{live_i}}, 112'h0, seed_i[79:0], 13'h0, seed_i[159:80]};
      warming_q <= WARM_UP[10:0];
      valid_o   <= 1'b0;
    end else if (!valid_o || ready_i) begin
      state_q <= s;
      word_o  <= stream;
      if (warming_q != 0) warming_q <= warming_q - 1'b1;
      else valid_o <= 1'b1;
    end
endmodule
