// FOBOS's four trigger modes, counted in DUT cycles from the edge that starts an operation.
//   0  rises after delay_i cycles, and lasts length_i    2  mode 0, ANDed with the DUT clock
//   1  high until the output begins                      3  mode 1, ANDed with the DUT clock
module trigger (
    input  wire        clk,
    input  wire        rst,
    input  wire        rise_i,
    input  wire        fall_i,
    input  wire [ 1:0] mode_i,
    input  wire [31:0] delay_i,
    input  wire [31:0] length_i,
    input  wire        start_i,
    input  wire        busy_i,     // whether the operation goes on after this edge
    output wire        pending_o,  // a pulse is still to come or to end
    output reg         trigger_o
);
  reg [31:0] left_q;
  reg waiting_q, pulse_q;

  wire full = mode_i[0], clocked = mode_i[1], expired = left_q == 1;
  wire waiting = start_i ? !full && delay_i != 0 : waiting_q && !expired;
  wire begins = !full && length_i != 0 && (start_i ? delay_i == 0 : waiting_q && expired);
  wire pulse = begins || (pulse_q && !expired);

  always @(posedge clk)
    if (rst) {waiting_q, pulse_q, trigger_o} <= 0;
    else if (rise_i) begin
      waiting_q <= waiting;
      pulse_q   <= pulse;
      trigger_o <= pulse || (full && (start_i || busy_i));
      if (begins) left_q <= length_i;
      else if (start_i) left_q <= delay_i;
      else if (pending_o) left_q <= left_q - 1'b1;
    end else if (fall_i && clocked) trigger_o <= 1'b0;

  assign pending_o = waiting_q || pulse_q;
endmodule
