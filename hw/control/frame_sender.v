// Puts flags, byte stuffing and a CRC around a stream of bytes that ends with last_i.
module frame_sender (
    input  wire       clk,
    input  wire       rst,
    input  wire [7:0] data_i,
    input  wire       last_i,
    input  wire       valid_i,
    output wire       ready_o,
    output wire       idle_o,
    output wire [7:0] data_o,
    output wire       valid_o,
    input  wire       ready_i
);
  localparam [7:0] FLAG = 8'h7E, ESCAPE = 8'h7D;
  localparam [2:0] OPEN = 0, BODY = 1, FIRST_CRC = 2, CLOSE = 6;  // the CRC takes 2 to 5

  reg [2:0] state_q;
  reg [31:0] crc_q;
  reg [7:0] held_q;
  reg holding_q, is_flag_q, escaped_q;
  wire [31:0] crc;
  wire escaping = !is_flag_q && !escaped_q && (held_q == FLAG || held_q == ESCAPE);

  crc32_step step (.crc_i(crc_q), .data_i(data_i), .crc_o(crc));

  always @(posedge clk)
    if (rst) begin
      state_q   <= OPEN;
      holding_q <= 1'b0;
    end else if (holding_q) begin
      if (ready_i && escaping) {held_q, escaped_q} <= {held_q ^ 8'h20, 1'b1};
      else if (ready_i) holding_q <= 1'b0;
    end else if (valid_i || state_q >= FIRST_CRC) begin
      holding_q <= 1'b1;
      escaped_q <= 1'b0;
      is_flag_q <= state_q == OPEN || state_q == CLOSE;
      case (state_q)
        OPEN:    {held_q, crc_q, state_q} <= {FLAG, 32'hFFFFFFFF, BODY};
        BODY:    {held_q, crc_q, state_q} <= {data_i, crc, last_i ? FIRST_CRC : BODY};
        CLOSE:   {held_q, state_q} <= {FLAG, OPEN};
        default: {held_q, crc_q, state_q} <= {~crc_q[7:0], crc_q >> 8, state_q + 1'b1};
      endcase
    end

  assign ready_o = state_q == BODY && !holding_q;
  assign idle_o  = state_q == OPEN && !holding_q;
  assign data_o  = escaping ? ESCAPE : held_q;
  assign valid_o = holding_q;
endmodule
