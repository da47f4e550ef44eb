// Both FPGAs and the wires between them.
module lab_bench #(
    parameter CLOCK_HZ    = 25000000,
    parameter BAUD        = 3000000,
    parameter HALF_DUPLEX = 0
) (
    input  wire clk, rst, uart_rx,
    output wire uart_tx, idle_o, trigger_o, error_o
);
  wire dut_clk, dut_rst;
  wire di_valid, di_ready, do_valid, do_ready;
  wire far_di_valid, far_di_ready, far_do_valid, far_do_ready;
  wire [3:0] din, dout, far_din, far_dout;

  control_fpga #(.CLOCK_HZ(CLOCK_HZ), .BAUD(BAUD)) control (
      .clk(clk), .rst(rst), .uart_rx(uart_rx), .uart_tx(uart_tx), .idle_o(idle_o),
      .trigger_o(trigger_o), .dut_clk(dut_clk), .dut_rst(dut_rst),
      .din(din), .di_valid(di_valid), .di_ready(di_ready),
      .dout(dout), .do_valid(do_valid), .do_ready(do_ready)
  );

  dut victim (
      .clk(dut_clk), .rst(dut_rst), .error_o(error_o),
      .din(far_din), .di_valid(far_di_valid), .di_ready(far_di_ready),
      .dout(far_dout), .do_valid(far_do_valid), .do_ready(far_do_ready)
  );

  // Samples at which the data wires did not have exactly one driver, and all samples.
  integer clashes = 0, samples = 0;

  generate
    if (HALF_DUPLEX) begin : half
      wire fc_io, fc2d_hs, fd2c_hs;
      wire [3:0] fc_dio;

      half_duplex_control near (
          .fc_io(fc_io), .fc2d_hs(fc2d_hs), .fd2c_hs(fd2c_hs), .fc_dio(fc_dio),
          .din(din), .di_valid(di_valid), .di_ready(di_ready),
          .dout(dout), .do_valid(do_valid), .do_ready(do_ready)
      );
      half_duplex_dut far (
          .fc_io(fc_io), .fc2d_hs(fc2d_hs), .fd2c_hs(fd2c_hs), .fc_dio(fc_dio),
          .din(far_din), .di_valid(far_di_valid), .di_ready(far_di_ready),
          .dout(far_dout), .do_valid(far_do_valid), .do_ready(far_do_ready)
      );

      // A second driver shows as x whenever the two disagree, and none as z.
      always @(negedge clk)
        if (!rst) begin
          samples = samples + 1;
          if (^fc_dio === 1'bx) clashes = clashes + 1;
        end
    end else begin : full
      assign {far_din, far_di_valid, far_do_ready} = {din, di_valid, do_ready};
      assign {dout, di_ready, do_valid} = {far_dout, far_di_ready, far_do_valid};
    end
  endgenerate
endmodule
