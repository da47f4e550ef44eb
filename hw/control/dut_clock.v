// Divides the clock by divider_i, 2 or more. A new divider takes effect at an edge, so no pulse
// is cut short. rise_o and fall_o are high in the cycle that ends with that edge of clock_o.
module dut_clock (
    input  wire        clk,
    input  wire        rst,
    input  wire [15:0] divider_i,
    output reg         clock_o,
    output wire        rise_o,
    output wire        fall_o
);
  reg [15:0] left_q;
  reg edge_q;
  wire [15:0] left = !edge_q ? left_q - 1'b1 : (divider_i >> 1) + {15'h0, divider_i[0] && clock_o};

  always @(posedge clk)
    if (rst) {clock_o, edge_q} <= 2'b01;
    else begin
      left_q <= left;
      edge_q <= left <= 1;
      if (edge_q) clock_o <= !clock_o;
    end

  assign rise_o = edge_q && !clock_o;
  assign fall_o = edge_q && clock_o;
endmodule
