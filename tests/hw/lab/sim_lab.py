"""cocotb, on lab_bench: from the UART to a real core and back."""

import json
import os
from pathlib import Path

import cocotb

from tests.hw.lab.dut_model import record_edges
from tests.hw.lab.host import Status, UartHost
from tests.hw.lab.wrapper_rig import instruction, start


@cocotb.test(timeout_time=20, timeout_unit="ms")
async def a_batch_after_a_refusal_a_hang_and_a_dry_run(top):
    """pytest writes the vectors, and checks the results."""
    file = Path(os.environ["LAB_BATCH"])
    batch = json.loads(file.read_text())
    vectors, size = [bytes.fromhex(digits) for digits in batch["vectors"]], batch["output_bytes"]
    host = await UartHost(top).power_up()
    await host.identify()

    reply = await host.run([instruction(0x1234, 0) + start(4)], 4, divider=16)
    assert (reply.data[:4].hex(), top.error_o.value) == ("bad6bad6", 1)
    assert (await host.run([start(size)], size, divider=16)).status == Status.NO_OUTPUT
    assert (await host.run([instruction(0x0081, size)], 0, divider=16)).status == Status.DONE

    trigger = record_edges(top.trigger_o)
    reply = await host.run(vectors, size, divider=2, timeout=5000)
    assert (reply.status, reply.operations, top.error_o.value) == (Status.DONE, 3 + len(vectors), 0)
    results = reply.results(size)
    pulses = [end - begin for begin, end in zip(trigger[::2], trigger[1::2], strict=True)]
    assert pulses == [(busy + 1) * 2 * host.period for _, busy in results]
    if int(top.HALF_DUPLEX.value):
        assert top.clashes.value == 0 and top.samples.value != 0
    file.write_text(json.dumps([(output.hex(), busy) for output, busy in results]))
