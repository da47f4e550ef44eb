// The TWINE S-box on 1 or 3 shares. It is an inversion in GF(16), and so an odd permutation, which
// no quadratic permutations compose to. Instead, 1/x = x^4 / x^5: the norm x^5 is quadratic and has
// two bits, and the result is bilinear in x and the norm.
// Claim: first order, with glitches. Latency: 0 with one share; with three, 1 cycle with en_i
// high, which takes 4 fresh bits. Needs: x_i steady until y_o is used. y_o is not a uniform sharing,
// so it must be added to one, as a Feistel network does.
module twine_sbox #(
    parameter SHARES = 3
) (
    /* verilator lint_off UNUSEDSIGNAL */  // one share needs no clock and no randomness
    input  wire                clk,
    input  wire                en_i,
    input  wire [         3:0] rnd_i,
    /* verilator lint_on UNUSEDSIGNAL */
    input  wire [SHARES*4-1:0] x_i,
    output wire [SHARES*4-1:0] y_o
);
  // Both functions include the S-box's affine maps.
  function [1:0] norm(input [3:0] x);
    norm = {
      ~((x[0] & ~(x[1] ^ x[2])) ^ (~x[1] & (x[2] ^ x[3]))),
      (x[1] | x[2]) ^ (x[3] & ~(x[0] ^ (x[1] ^ x[2])))
    };
  endfunction

  function [3:0] divide(input [3:0] x, input [1:0] n);
    divide = ({~(x[0] ^ (x[1] ^ x[2])), x[1], x[1] ^ x[2], ~(x[0] ^ (x[2] ^ x[3]))} & {4{n[0]}})
        ^ ({~(x[0] ^ x[2]), ~(x[0] ^ (x[1] ^ x[2])), x[3], x[2] ^ x[3]} & {4{n[1]}});
  endfunction

  genvar s;
  generate
    if (SHARES == 1) begin : plain
      assign y_o = divide(x_i, norm(x_i));
    end else begin : masked
      wire [5:0] terms, norm_q;

      // A quadratic f is shared as f(a ^ b) ^ f(b) ^ f(0), with a this share and b the next.
      for (s = 0; s < 3; s = s + 1) begin : share
        wire [3:0] x = x_i[4*s+:4], next_x = x_i[4*((s+1)%3)+:4];
        wire [1:0] n = norm_q[2*s+:2], next_n = norm_q[2*((s+1)%3)+:2];
        assign terms[2*s+:2] = norm(x ^ next_x) ^ norm(next_x) ^ norm(0);
        assign y_o[4*s+:4]   = divide(x ^ next_x, n ^ next_n) ^ divide(next_x, next_n);
      end

      glitch_barrier #(.W(6)) refreshed (
          .clk(clk), .en_i(en_i), .d_i(terms ^ {rnd_i[3:2] ^ rnd_i[1:0], rnd_i}), .q_o(norm_q)
      );
    end
  endgenerate
endmodule
