// One share of the AES state and round key, and everything in a round that is linear.
//
// Both are queues of four columns, which move at most once in four cycles. The S-box reads the
// head of the state, whose rows are already shifted. Each word that it gives back joins a tail:
// a column passes MixColumns and the round key on the way. aes_cipher has the schedule.
module aes_share (
    input  wire         clk,
    input  wire         load_i,
    input  wire [127:0] key_i,
    input  wire [127:0] block_i,
    input  wire         step_i,
    input  wire [  3:0] row_i,          // one-hot: the byte of its word that enters the S-box
    input  wire         reads_key_i,    // that word is the key's last
    input  wire         turn_state_i,
    input  wire         turn_key_i,
    input  wire         new_key_i,      // the word that comes back is the key's
    input  wire [  7:0] constant_i,
    input  wire         mix_i,
    input  wire         shift_rows_i,
    output wire [  7:0] to_sbox_o,
    input  wire [  7:0] from_sbox_i,
    output wire [127:0] state_o
);
  function [127:0] shift_rows(input [127:0] block);
    integer i;
    for (i = 0; i < 16; i = i + 1) shift_rows[127-8*i-:8] = block[127-8*(5*i%16)-:8];
  endfunction

  function [31:0] mix_column(input [31:0] column);
    reg [31:0] next, pairs, carries;
    begin
      next = {column[23:0], column[31:24]};
      pairs = column ^ next;
      carries = pairs >> 7 & 32'h01010101;
      mix_column = next ^ {pairs[15:0], pairs[31:16]} ^ (pairs << 1 & 32'hfefefefe)
          ^ (carries | carries << 1 | carries << 3 | carries << 4);
    end
  endfunction

  reg [127:0] state_q, key_q;
  reg [23:0] gathered_q;

  wire [31:0] substituted = {gathered_q, from_sbox_i};
  wire [31:0] key_word = key_q[127:96]
      ^ (new_key_i ? substituted ^ {constant_i, 24'h0} : key_q[31:0]);
  // Held at zero while the word is incomplete, so that MixColumns stays still.
  wire [31:0] mixed = mix_column(substituted & {32{row_i[0]}});
  wire [127:0] turned = {state_q[95:0], (mix_i ? mixed : substituted) ^ key_q[31:0]};

  // A word's first byte is read in the cycle in which the word moves into its place.
  wire [7:0] key_first = turn_key_i ? key_word[23:16] : key_q[23:16];
  wire [7:0] state_first = turn_state_i ? state_q[95:88] : state_q[127:120];
  wire [31:0] head = reads_key_i ? {key_first, key_q[15:0], key_q[31:24]}
      : {state_first, state_q[119:96]};
  assign to_sbox_o = (head[31:24] & {8{row_i[0]}}) | (head[23:16] & {8{row_i[1]}})
      | (head[15:8] & {8{row_i[2]}}) | (head[7:0] & {8{row_i[3]}});

  always @(posedge clk) begin
    if (step_i) gathered_q <= substituted[23:0];

    if (load_i) key_q <= key_i;
    else if (step_i && turn_key_i) key_q <= {key_q[95:0], key_word};

    if (load_i) state_q <= shift_rows(block_i ^ key_i);
    else if (step_i && turn_state_i) state_q <= shift_rows_i ? shift_rows(turned) : turned;
  end

  assign state_o = state_q;
endmodule
