"""The rules that every engine of ours keeps."""

from mizuoto.core import testing


def test_it_imports_only_what_an_engine_may_and_no_torch_until_it_loads():
    testing.check_native_package("omnivoice")


def test_its_options_mirror_the_manifest():
    testing.check_manifest("omnivoice")
    testing.check_options_mirror("omnivoice")


def test_it_knows_the_same_folders_as_core(goldens):
    testing.check_detection("omnivoice", goldens / "model", goldens / "published", goldens / "model/audio_tokenizer")
