// One byte of the CRC-32 of Ethernet and zlib. Start from all ones, and invert at the end.
module crc32_step (
    input  wire [31:0] crc_i,
    input  wire [ 7:0] data_i,
    output reg  [31:0] crc_o
);
  integer i;
  always @* begin
    crc_o = crc_i ^ {24'h0, data_i};
    for (i = 0; i < 8; i = i + 1) crc_o = (crc_o >> 1) ^ (32'hEDB88320 & {32{crc_o[0]}});
  end
endmodule
