from importlib.metadata import files

from mizuoto.core.testing import check_gated_distribution, check_native_package, check_options_mirror


def test_it_is_a_native_package():
    check_native_package("fishspeech")


def test_its_options_mirror_the_manifest():
    check_options_mirror("fishspeech")


def test_it_is_a_gated_distribution():
    check_gated_distribution("fishspeech")


def test_the_notice_file_is_installed_with_it():
    (notice,) = (file.read_text("utf-8") for file in files("mizuoto-fishspeech") if file.name == "Notice")
    assert "licensed under the Fish Audio Research License, Copyright © 39 AI, INC. All Rights Reserved." in notice
    assert "Built with Fish Audio" in notice
