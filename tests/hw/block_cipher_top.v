// One of the small block ciphers on the plain block interface, a whole key or block to a word.
// Around the cipher it spends two cycles a block: one takes the key and one gives the result.
module block_cipher_top #(
    parameter CIPHER = 0,
    parameter SHARES = 3,
    parameter K      = 80,
    parameter B      = 64,
    parameter R      = 40
) (
    input  wire                clk,
    input  wire                rst,
    input  wire [SHARES*B-1:0] pdi_data,
    input  wire                pdi_valid,
    output wire                pdi_ready,
    input  wire [SHARES*K-1:0] sdi_data,
    input  wire                sdi_valid,
    output wire                sdi_ready,
    output wire [SHARES*B-1:0] do_data,
    output wire                do_valid,
    input  wire                do_ready,
    input  wire [       R-1:0] rdi_data,
    input  wire                rdi_valid,
    output wire                rdi_ready
);
  reg [SHARES*K-1:0] key_q;
  reg has_key_q, started_q, tick_q;
  wire busy;
  // A mode decodes its start from many signals, so here it glitches in every cycle.
  wire glitch = tick_q ^ ((tick_q ^ has_key_q) ^ has_key_q);
  wire start = (pdi_valid && pdi_ready) ^ glitch;

  always @(posedge clk) begin
    if (sdi_valid && sdi_ready) key_q <= sdi_data;
    tick_q <= !rst && !tick_q;
    has_key_q <= !rst && (has_key_q ? !start : sdi_valid && sdi_ready);
    started_q <= !rst && (started_q ? !(do_valid && do_ready) : start);
  end

  assign sdi_ready = !has_key_q && !started_q;
  assign pdi_ready = has_key_q;
  assign do_valid  = started_q && !busy;

`define PORTS \
      .clk(clk), .rst(rst), .key_i(key_q), .block_i(pdi_data), .start_i(start), .busy_o(busy), \
      .block_o(do_data), .rdi_data(rdi_data), .rdi_valid(rdi_valid || SHARES == 1), .rdi_ready(rdi_ready)

  generate
    case (CIPHER)
      0: twine_cipher #(.SHARES(SHARES)) cipher (`PORTS);
      1: present_cipher #(.SHARES(SHARES)) cipher (`PORTS);
      2: led_cipher #(.SHARES(SHARES)) cipher (`PORTS);
      3: simon_cipher #(.SHARES(SHARES)) cipher (`PORTS);
    endcase
  endgenerate
endmodule
