// Replays recorded inputs on a Verilated netlist, and writes every net to a VCD, once a cycle.
// Usage: replay INPUTS RESET_CYCLES VCD OUTPUTS. Prints the seconds that the cycles after the reset
// took, so that neither building the model nor the VCD's header counts against Verilator.

#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <iterator>
#include <string>

#include "Vreplay.h"
#include "verilated_vcd_c.h"

int main(int, char** arguments) {
  std::ifstream file(arguments[1], std::ios::binary);
  const std::string inputs(std::istreambuf_iterator<char>(file), {});
  const size_t reset_cycles = std::atoi(arguments[2]);
  std::string outputs;

  Verilated::traceEverOn(true);
  Vreplay model;
  VerilatedVcdC vcd;
  model.trace(&vcd, 99);
  vcd.open(arguments[3]);

  const auto run = [&](size_t cycle) {
    std::memcpy(&model.next_inputs, &inputs[cycle * sizeof model.next_inputs],
                sizeof model.next_inputs);
    model.clk = 0;
    model.eval();
    model.clk = 1;
    model.eval();
    vcd.dump(static_cast<uint64_t>(cycle));
    outputs.append(reinterpret_cast<const char*>(&model.outputs), sizeof model.outputs);
  };
  size_t cycle = 0;
  while (cycle < reset_cycles) run(cycle++);
  vcd.flush();
  outputs.clear();

  const auto start = std::chrono::steady_clock::now();
  while (cycle < inputs.size() / sizeof model.next_inputs) run(cycle++);
  vcd.close();
  const std::chrono::duration<double> seconds = std::chrono::steady_clock::now() - start;

  std::ofstream(arguments[4], std::ios::binary) << outputs;
  std::printf("%.9f\n", seconds.count());
}
