// Holds rst from configuration, and while hold_i is high, until 32 cycles later.
module power_on_reset (
    input  wire clk,
    input  wire hold_i,  // asynchronous
    output wire rst
);
  reg [1:0] hold_q = 2'b00;
  reg [5:0] cycles_q = 6'd0;

  always @(posedge clk) begin
    hold_q <= {hold_q[0], hold_i};
    if (hold_q[1]) cycles_q <= 0;
    else if (rst) cycles_q <= cycles_q + 1'b1;
  end

  assign rst = !cycles_q[5];
endmodule
