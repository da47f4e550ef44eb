// 8N1.
module uart_sender #(
    parameter CLOCK_HZ = 100000000,
    parameter BAUD     = 3000000
) (
    input  wire       clk,
    input  wire       rst,
    input  wire [7:0] data_i,
    input  wire       valid_i,
    output wire       ready_o,
    output wire       tx
);
  reg [8:0] shift_q;
  reg [3:0] bits_q;  // that are left
  wire tick;

  baud_clock #(.CLOCK_HZ(CLOCK_HZ), .BAUD(BAUD)) baud (.clk(clk), .hold_i(ready_o), .tick_o(tick));

  always @(posedge clk)
    if (rst) {shift_q, bits_q} <= {9'h1FF, 4'd0};
    else if (ready_o && valid_i) {shift_q, bits_q} <= {data_i, 1'b0, 4'd10};
    else if (!ready_o && tick) {shift_q, bits_q} <= {1'b1, shift_q[8:1], bits_q - 1'b1};

  assign ready_o = bits_q == 0;
  assign tx      = shift_q[0];
endmodule
