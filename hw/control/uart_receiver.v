// 8N1. A byte without a stop bit is dropped, which its frame's CRC then shows.
module uart_receiver #(
    parameter CLOCK_HZ = 100000000,
    parameter BAUD     = 3000000
) (
    input  wire       clk,
    input  wire       rst,
    input  wire       rx,
    output reg  [7:0] data_o,
    output reg        valid_o
);
  reg [2:0] rx_q;  // two stages against metastability, and one to find the edge
  reg [3:0] bits_q;  // that are left
  wire level = rx_q[1], idle = bits_q == 0;
  wire tick;

  baud_clock #(.CLOCK_HZ(CLOCK_HZ), .BAUD(BAUD), .HALF(1)) baud (
      .clk(clk), .hold_i(idle), .tick_o(tick)
  );

  always @(posedge clk) begin
    rx_q    <= {rx_q[1:0], rx};
    valid_o <= !rst && tick && bits_q == 1 && level;
    if (rst) bits_q <= 0;
    else if (idle) bits_q <= rx_q[2] && !level ? 4'd10 : 4'd0;
    else if (tick) begin
      bits_q <= bits_q == 10 && level ? 4'd0 : bits_q - 1'b1;  // a spike is no start bit
      if (bits_q != 1) data_o <= {level, data_o[7:1]};
    end
  end
endmodule
