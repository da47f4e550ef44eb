// One write port and one registered read port. Nothing may rely on what a read gives in the cycle
// in which its address is written. The attribute has fobos's simulators keep it as an array.
(* fobos_array *)
module block_ram #(
    parameter W         = 8,
    parameter ADDRESS_W = 10
) (
    input  wire                 clk,
    input  wire                 write_i,
    input  wire [ADDRESS_W-1:0] write_address_i,
    input  wire [        W-1:0] write_data_i,
    input  wire [ADDRESS_W-1:0] read_address_i,
    output reg  [        W-1:0] read_data_o
);
  (* ram_style = "block", no_rw_check *) reg [W-1:0] cells[0:(1<<ADDRESS_W)-1];

  always @(posedge clk) begin
    if (write_i) cells[write_address_i] <= write_data_i;
    read_data_o <= cells[read_address_i];
  end
endmodule
