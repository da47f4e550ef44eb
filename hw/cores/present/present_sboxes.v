// A row of PRESENT S-boxes on 1 or 3 shares, each as two quadratic permutations.
// Claim: first order, with glitches. The sharing of both is uniform, so it needs no randomness.
// Latency: 0 with one share; with three, 1 cycle with en_i high. Needs: a uniform sharing in x_i.
//
// Where a result comes back to its own S-box, the old and the new input together involve all three
// shares. REFRESHED marks such S-boxes, and each takes the next 8 bits of rnd_i with en_i.
module present_sboxes #(
    parameter             SHARES    = 3,
    parameter             CELLS     = 16,
    parameter [CELLS-1:0] REFRESHED = 0,
    parameter             RANDOM_W  = 1
) (
    /* verilator lint_off UNUSEDSIGNAL */  // one share needs no clock and no randomness
    input  wire                      clk,
    input  wire                      en_i,
    input  wire [      RANDOM_W-1:0] rnd_i,
    /* verilator lint_on UNUSEDSIGNAL */
    input  wire [SHARES*4*CELLS-1:0] x_i,
    output wire [SHARES*4*CELLS-1:0] y_o
);
  function [3:0] inner(input [3:0] x);
    inner = {
      x[1] ^ x[2], x[0], x[1] ^ x[3] ^ (x[0] & (x[1] ^ x[2])), x[0] ^ (x[1] & x[2]) ^ (x[3] & (x[1] ^ x[2]))
    };
  endfunction

  function [3:0] outer(input [3:0] x);
    begin
      outer[0] = x[1] ^ (x[0] | x[3]);
      outer[1] = x[1] ^ x[2] ^ (x[0] & (x[2] ^ x[3]));
      outer[2] = ~((x[0] | x[1]) ^ (x[2] ^ x[3]));
      outer[3] = ~(x[0] ^ outer[1]);
    end
  endfunction

  function integer refreshed_below(input integer place);
    integer i;
    begin
      refreshed_below = 0;
      for (i = 0; i < place; i = i + 1) if (REFRESHED[i]) refreshed_below = refreshed_below + 1;
    end
  endfunction

  genvar c, s;
  generate
    for (c = 0; c < CELLS; c = c + 1) begin : sbox
      if (SHARES == 1) begin : plain
        assign y_o[4*c+:4] = outer(inner(x_i[4*c+:4]));
      end else begin : masked
        wire [11:0] half, masks, half_q;

        // A quadratic f is shared as f(a ^ b) ^ f(b) ^ f(0), with a this share and b the next.
        for (s = 0; s < 3; s = s + 1) begin : share
          localparam NEXT = (s + 1) % 3;
          wire [3:0] x = x_i[4*(s*CELLS+c)+:4], next_x = x_i[4*(NEXT*CELLS+c)+:4];
          wire [3:0] h = half_q[4*s+:4], next_h = half_q[4*NEXT+:4];
          assign half[4*s+:4] = inner(x ^ next_x) ^ inner(next_x);
          assign y_o[4*(s*CELLS+c)+:4] = outer(h ^ next_h) ^ outer(next_h) ^ outer(0);
        end

        if (REFRESHED[c]) begin : fresh
          localparam FIRST = 8 * refreshed_below(c);
          assign masks = {rnd_i[FIRST+:4] ^ rnd_i[FIRST+4+:4], rnd_i[FIRST+:8]};
        end else begin : kept
          assign masks = 0;
        end

        glitch_barrier #(.W(12)) between (.clk(clk), .en_i(en_i), .d_i(half ^ masks), .q_o(half_q));
      end
    end
  endgenerate
endmodule
