// Every kind of storage and clock that the simulators know, each on outputs of its own.
module storage_kinds (
    input  wire        clk,
    input  wire [15:0] x,
    output wire [14:0] y
);
  reg rising, falling, enable, gated, half = 0, quarter = 1, cleared, preset, latched, both;
  wire gated_clock = clk & enable;
  initial {rising, falling, enable, gated, cleared, preset, latched, both} = 0;

  always @(posedge clk) rising <= x[0] ^ falling;
  always @(negedge clk) falling <= x[1] ^ rising;
  always @* if (!clk) enable = x[2];
  always @(posedge gated_clock) gated <= gated ^ x[3];
  always @(posedge clk) half <= half ^ x[4];
  always @(posedge half) quarter <= !quarter;
  always @(posedge clk or posedge x[5]) if (x[5]) cleared <= 1'b0; else cleared <= !cleared;
  always @(posedge clk or negedge x[6]) if (!x[6]) preset <= 1'b1; else preset <= x[0];
  always @* if (clk) latched = falling;
  always @(negedge gated_clock) both <= rising;

  block_ram #(.W(5), .ADDRESS_W(2)) memory (
      .clk(clk), .write_i(x[7]), .write_address_i(x[9:8]), .write_data_i(x[4:0] ^ y[14:10]),
      .read_address_i(x[11:10]), .read_data_o(y[14:10])
  );

  assign y[9:0] = {rising, falling, enable, gated, half, quarter, cleared, preset, latched, both};
endmodule
