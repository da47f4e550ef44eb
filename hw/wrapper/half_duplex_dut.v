// The DUT's end of FOBOS's half-duplex link, which fits the 20-pin connector.
module half_duplex_dut (
    input  wire       fc_io,     // 0: the controller drives fc_dio; 1: the DUT does
    input  wire       fc2d_hs,
    output wire       fd2c_hs,
    inout  wire [3:0] fc_dio,
    output wire [3:0] din,
    output wire       di_valid,
    input  wire       di_ready,
    input  wire [3:0] dout,
    input  wire       do_valid,
    output wire       do_ready
);
  assign fc_dio   = fc_io ? dout : 4'bz;
  assign din      = fc_dio & {4{!fc_io}};
  assign di_valid = fc2d_hs && !fc_io;
  assign do_ready = fc2d_hs && fc_io;
  assign fd2c_hs  = fc_io ? do_valid : di_ready;
endmodule
