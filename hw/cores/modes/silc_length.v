// Counts the bytes of a string, up to 2^32 - 1, from the masks of its words. Lengths are public.
module silc_length #(
    parameter W = 32
) (
    input  wire         clk,
    input  wire         clear_i,
    input  wire         count_i,
    input  wire [W-1:0] mask_i,
    output reg  [ 31:0] bytes_o
);
  reg [2:0] in_word;
  integer i;
  always @* begin
    in_word = 0;
    for (i = 1; i <= W / 8; i = i + 1) if (mask_i[W-8*i]) in_word = i[2:0];
  end

  always @(posedge clk)
    if (clear_i) bytes_o <= 0;
    else if (count_i) bytes_o <= bytes_o + {29'h0, in_word};
endmodule
