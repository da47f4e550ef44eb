// The wrapper around a core that gives each byte of pdi back a cycle later.
module dut (
    input  wire       clk, rst, di_valid, do_ready,
    input  wire [3:0] din,
    output wire       di_ready, do_valid, error_o,
    output wire [3:0] dout
);
  wire [7:0] pdi;
  wire pdi_valid, core_rst;
  reg [7:0] byte_q;
  reg valid_q;

  always @(posedge clk) {byte_q, valid_q} <= {pdi, pdi_valid && !core_rst};

  dut_wrapper #(.SHARES(1), .W(8), .RW(0)) wrapper (
      .clk(clk), .rst(rst), .din(din), .di_valid(di_valid), .di_ready(di_ready),
      .dout(dout), .do_valid(do_valid), .do_ready(do_ready), .error_o(error_o),
      .core_rst_o(core_rst), .pdi_data_o(pdi), .pdi_valid_o(pdi_valid), .pdi_ready_i(1'b1),
      .sdi_ready_i(1'b0), .rdi_ready_i(1'b0), .do_data_i(byte_q), .do_valid_i(valid_q)
  );
endmodule
