// All of the control FPGA but its pins: UART, controller and DUT clock, on the full-duplex link.
module control_fpga #(
    parameter        CLOCK_HZ = 100000000,
    parameter        BAUD     = 3000000,
    parameter [63:0] BUILD_ID = 0
) (
    input  wire       clk,
    input  wire       rst,
    input  wire       uart_rx,
    output wire       uart_tx,
    output wire       idle_o,
    output wire       trigger_o,
    output wire       dut_clk,
    output wire       dut_rst,
    output wire [3:0] din,
    output wire       di_valid,
    input  wire       di_ready,
    input  wire [3:0] dout,
    input  wire       do_valid,
    output wire       do_ready
);
  wire [7:0] rx_data, tx_data;
  wire [15:0] divider;
  wire rx_valid, tx_valid, tx_ready, rise, fall;

  uart_receiver #(.CLOCK_HZ(CLOCK_HZ), .BAUD(BAUD)) receiver (
      .clk(clk), .rst(rst), .rx(uart_rx), .data_o(rx_data), .valid_o(rx_valid)
  );

  uart_sender #(.CLOCK_HZ(CLOCK_HZ), .BAUD(BAUD)) sender (
      .clk(clk), .rst(rst), .data_i(tx_data), .valid_i(tx_valid), .ready_o(tx_ready), .tx(uart_tx)
  );

  dut_clock divided (
      .clk(clk), .rst(rst), .divider_i(divider), .clock_o(dut_clk), .rise_o(rise), .fall_o(fall)
  );

  controller #(.CLOCK_HZ(CLOCK_HZ), .BUILD_ID(BUILD_ID)) control (
      .clk(clk), .rst(rst), .rx_data_i(rx_data), .rx_valid_i(rx_valid),
      .tx_data_o(tx_data), .tx_valid_o(tx_valid), .tx_ready_i(tx_ready), .idle_o(idle_o),
      .divider_o(divider), .rise_i(rise), .fall_i(fall), .trigger_o(trigger_o), .dut_rst(dut_rst),
      .din(din), .di_valid(di_valid), .di_ready(di_ready),
      .dout(dout), .do_valid(do_valid), .do_ready(do_ready)
  );
endmodule
