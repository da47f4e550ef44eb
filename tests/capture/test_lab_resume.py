from tests.emulator.bench import QUICK, quick_lab


def test_another_core_is_refused_before_the_lab_is_opened(cli, tmp_path):
    options = "--bench lab.toml -o run.h5 --recipe", QUICK
    with quick_lab(tmp_path):
        assert cli("capture ascon-128 -n 4", *options).status == 0
    resumed = cli("capture ascon-128-masked -n 8 --resume", *options)
    resumed.refused("cannot resume", "another core, ascon-128 ")
