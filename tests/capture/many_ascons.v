// A large core for tests of scale: COPIES of the masked Ascon in step, with their outputs ANDed.
// All copies give the same bits, and each bit belongs to one share, so the masking holds.
module many_ascons #(
    parameter COPIES = 14
) (
    input  wire         clk,
    input  wire         rst,
    input  wire [ 63:0] pdi_data,
    input  wire         pdi_valid,
    output wire         pdi_ready,
    input  wire [ 63:0] sdi_data,
    input  wire         sdi_valid,
    output wire         sdi_ready,
    output wire [ 63:0] do_data,
    output wire         do_valid,
    input  wire         do_ready,
    output wire         do_last,
    input  wire [191:0] rdi_data,
    input  wire         rdi_valid,
    output wire         rdi_ready
);
  localparam BITS = 64 + 5;
  wire [(COPIES+1)*BITS-1:0] agreed;
  assign agreed[BITS-1:0] = {BITS{1'b1}};
  assign {do_data, do_valid, do_last, pdi_ready, sdi_ready, rdi_ready} = agreed[COPIES*BITS+:BITS];

  genvar i;
  for (i = 0; i < COPIES; i = i + 1) begin : copy
    wire [BITS-1:0] own;
    ascon core (
        .clk(clk), .rst(rst),
        .pdi_data(pdi_data), .pdi_valid(pdi_valid), .pdi_ready(own[2]),
        .sdi_data(sdi_data), .sdi_valid(sdi_valid), .sdi_ready(own[1]),
        .do_data(own[68:5]), .do_valid(own[4]), .do_ready(do_ready), .do_last(own[3]),
        .rdi_data(rdi_data), .rdi_valid(rdi_valid), .rdi_ready(own[0])
    );
    assign agreed[(i+1)*BITS+:BITS] = agreed[i*BITS+:BITS] & own;
  end
endmodule
