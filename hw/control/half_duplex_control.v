// The controller's end of FOBOS's half-duplex link. The link turns round while do_ready is high.
module half_duplex_control (
    output wire       fc_io,
    output wire       fc2d_hs,
    input  wire       fd2c_hs,
    inout  wire [3:0] fc_dio,
    input  wire [3:0] din,
    input  wire       di_valid,
    output wire       di_ready,
    output wire [3:0] dout,
    output wire       do_valid,
    input  wire       do_ready
);
  assign fc_io    = do_ready;
  assign fc2d_hs  = di_valid || do_ready;
  assign fc_dio   = fc_io ? 4'bz : din;
  assign dout     = fc_dio;
  assign di_ready = fd2c_hs && !fc_io;
  assign do_valid = fd2c_hs && fc_io;
endmodule
