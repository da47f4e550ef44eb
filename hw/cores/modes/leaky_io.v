// LEAKS ON PURPOSE. Stands between the API shell and a two-share cipher, and does what unprotected
// I/O processors do: it registers each word unmasked, and shares input only at the cipher's edge.
// Latency: one cycle each way. An input word draws W bits. A word is acknowledged only as it
// leaves, so the signals that describe it need no registers.
module leaky_io #(
    parameter W = 32
) (
    input  wire           clk,
    input  wire           rst,
    input  wire [2*W-1:0] bdi_i,
    input  wire           bdi_valid_i,
    output wire           bdi_ready_o,
    output wire [2*W-1:0] bdi_o,
    output reg            bdi_valid_o,
    input  wire           bdi_ready_i,
    input  wire [2*W-1:0] bdo_i,
    input  wire           bdo_valid_i,
    output wire           bdo_ready_o,
    output wire [2*W-1:0] bdo_o,
    output reg            bdo_valid_o,
    input  wire           bdo_ready_i,
    input  wire [  W-1:0] rdi_data,
    input  wire           rdi_valid,
    output wire           rdi_ready
);
  reg [W-1:0] input_q, mask_q, output_q;

  wire takes_input = rdi_ready && rdi_valid;
  wire takes_output = bdo_valid_i && !bdo_valid_o;

  always @(posedge clk) if (takes_input) input_q <= bdi_i[W+:W] ^ bdi_i[0+:W];
  always @(posedge clk) if (takes_input) mask_q <= rdi_data;
  always @(posedge clk) if (takes_output) output_q <= bdo_i[W+:W] ^ bdo_i[0+:W];

  always @(posedge clk) begin
    bdi_valid_o <= !rst && (takes_input || (bdi_valid_o && !bdi_ready_i));
    bdo_valid_o <= !rst && (takes_output || (bdo_valid_o && !bdo_ready_i));
  end

  assign rdi_ready   = bdi_valid_i && !bdi_valid_o;
  assign bdi_ready_o = bdi_valid_o && bdi_ready_i;
  assign bdo_ready_o = bdo_valid_o && bdo_ready_i;
  assign bdi_o       = {input_q ^ mask_q, mask_q};
  assign bdo_o       = {output_q, {W{1'b0}}};
endmodule
