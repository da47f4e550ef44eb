// One share of the Ascon state, and everything in a round that is linear.
//
// A round is five 64-bit ANDs, t[i] = ~y[i+1] & y[i+2], on the words y behind the S-box's input
// layer. They are issued in the order i = 0, 2, 4, 1, 3 and added in place as they land. That is
// sound because t[i] is the same for an updated y[i+1], and y[i+2] is still the old one in this
// order, provided t[0] is kept aside. The last to land also passes the rest of the round.
module ascon_share #(
    parameter TOP = 1  // constants and inversions go into one share only
) (
    input  wire         clk,
    input  wire         clear_i,
    input  wire [  4:0] add_i,       // bit i: add addend_i to word i
    input  wire [ 63:0] addend_i,
    input  wire [  7:0] constant_i,
    input  wire [  4:0] issue_i,     // one-hot: which AND gets its operands
    output wire [ 63:0] a_o,
    output wire [ 63:0] b_o,
    input  wire [  4:0] landing_i,   // one-hot: which AND product_i belongs to
    input  wire [ 63:0] product_i,
    output wire [319:0] state_o      // word 0 first
);
  localparam [63:0] INVERT = {64{TOP != 0}};

  function [63:0] when(input select, input [63:0] word);
    when = word & {64{select}};
  endfunction

  function [63:0] diffuse(input [63:0] word, input integer near, input integer far);
    diffuse = word ^ (word >> near | word << 64 - near) ^ (word >> far | word << 64 - far);
  endfunction

  reg [63:0] x0_q, x1_q, x2_q, x3_q, x4_q, t0_q;

  wire [63:0] y0 = x0_q ^ x4_q;
  wire [63:0] y1 = x1_q;
  wire [63:0] y2 = x2_q ^ x1_q ^ ({56'h0, constant_i} & INVERT);
  wire [63:0] y3 = x3_q;
  wire [63:0] y4 = x4_q ^ x3_q;

  assign a_o = INVERT ^ (when(issue_i[0], y1) | when(issue_i[1], y3) | when(issue_i[2], y0)
      | when(issue_i[3], y2) | when(issue_i[4], y4));
  assign b_o = when(issue_i[0], y2) | when(issue_i[1], y4) | when(issue_i[2], y1)
      | when(issue_i[3], y3) | when(issue_i[4], y0);

  // Held at zero until the last AND lands, so the diffusion layer switches once a round.
  wire finish = landing_i[4];
  wire [63:0] z0 = when(finish, y0 ^ t0_q);
  wire [63:0] z1 = when(finish, y1);
  wire [63:0] z2 = when(finish, y2);
  wire [63:0] z3 = when(finish, y3 ^ product_i);
  wire [63:0] z4 = when(finish, y4);

  // Adding to y4 alone takes x4 and x0; adding to y1 alone takes x1 and x2.
  wire [4:0] add = add_i | {landing_i[2], 1'b0, landing_i[1] | landing_i[3], landing_i[3], landing_i[2]};
  wire [63:0] addend = |landing_i ? product_i : addend_i;
  wire keep = !clear_i && !finish;

  always @(posedge clk) begin
    if (landing_i[0]) t0_q <= product_i;
    x0_q <= when(keep, x0_q) ^ when(add[0], addend) ^ diffuse(z0 ^ z4, 19, 28);
    x1_q <= when(keep, x1_q) ^ when(add[1], addend) ^ diffuse(z1 ^ z0, 61, 39);
    x2_q <= when(keep, x2_q) ^ when(add[2], addend) ^ diffuse(z2 ^ when(finish, INVERT), 1, 6);
    x3_q <= when(keep, x3_q) ^ when(add[3], addend) ^ diffuse(z3 ^ z2, 10, 17);
    x4_q <= when(keep, x4_q) ^ when(add[4], addend) ^ diffuse(z4, 7, 41);
  end

  assign state_o = {x0_q, x1_q, x2_q, x3_q, x4_q};
endmodule
