// The random bytes of one trace: the start of Trivium's stream for that trace's seed.
// A series of traces has one header in the stock; docs/protocols.md gives its fields.
// A refill takes 45 cycles and one for each word, with or without a header. Then nothing moves.
module random_pool (
    input  wire        clk,
    input  wire        rst,
    input  wire        first_i,    // refills for the first trace of a stock
    input  wire        next_i,     // refills for the next one
    input  wire [ 7:0] stock_i,
    output wire        take_o,
    output wire        full_o,
    output reg         label_o,
    output wire        masks_o,
    input  wire [10:0] address_i,
    output wire [ 7:0] byte_o      // a cycle after its address
);
  localparam [7:0] HEADER_BYTES = 24;
  localparam [1:0] FULL = 0, HEADER = 1, RESEED = 2, FILL = 3;

  reg [1:0] state_q;
  reg [7:0] count_q;  // of the header's bytes, or of words
  reg [15:0] further_q;  // traces of this series
  reg [7:0] flags_q, last_word_q;
  reg [159:0] seed_q;
  reg new_series_q;
  reg [2:0] place_q;

  wire [63:0] stream, word;
  wire warm;
  wire counts_up = flags_q[1], writing = state_q == FILL && warm;

  trivium #(.W(64)) generator (
      .clk(clk), .reseed_i(state_q == RESEED), .seed_i(seed_q), .live_i(1'b1),
      .word_o(stream), .valid_o(warm), .ready_i(state_q == FILL)
  );

  block_ram #(.W(64), .ADDRESS_W(8)) words (
      .clk(clk), .write_i(writing), .write_address_i(count_q), .write_data_i(stream),
      .read_address_i(address_i[10:3]), .read_data_o(word)
  );

  always @(posedge clk) begin
    place_q <= address_i[2:0];
    if (take_o) {further_q, flags_q, last_word_q, seed_q} <= {further_q[7:0], flags_q, last_word_q, seed_q, stock_i};
    else if (state_q == HEADER && count_q == 0) begin
      further_q    <= further_q - 1'b1;
      seed_q[47:0] <= seed_q[47:0] + {47'h0, counts_up};
    end

    if (rst) state_q <= FULL;
    else if (first_i || next_i) {state_q, count_q, new_series_q} <= {HEADER, 8'd0, first_i || further_q == 0};
    else if (state_q == HEADER) begin
      count_q <= count_q + 1'b1;
      if (count_q == HEADER_BYTES - 1) state_q <= RESEED;
    end else if (state_q == RESEED) {state_q, count_q} <= {FILL, 8'd0};
    else if (writing) begin
      count_q <= count_q + 1'b1;
      if (count_q == 0) label_o <= stream[0];
      if (count_q == last_word_q) state_q <= FULL;
    end
  end

  assign take_o  = state_q == HEADER && new_series_q;
  assign full_o  = state_q == FULL;
  assign masks_o = flags_q[0];
  assign byte_o  = word[8*place_q+:8];
endmodule
