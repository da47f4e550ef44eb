"""cocotb: a test that fails, to show that pytest notices."""

import cocotb


@cocotb.test()
async def fails(top):
    raise AssertionError("on purpose")
