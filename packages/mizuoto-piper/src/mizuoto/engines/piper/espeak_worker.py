"""The program in which espeak-ng runs: `espeak_worker.py BRIDGE VOICE`. It needs only the standard library.

It answers each line of input, `[text, seconds allowed]`, with one line of clauses. The first line that it writes
is `null`, or the reason why it cannot start.
"""

import faulthandler
import json
import os
import signal
import sys
from importlib.machinery import ExtensionFileLoader, ModuleSpec
from importlib.util import module_from_spec


def main(path: str, voice: str) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # it ends when its input does
    if sys.platform != "win32":
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    answers = os.fdopen(os.dup(1), "w", encoding="ascii")
    os.dup2(2, 1)  # what espeak-ng prints is no answer

    def answer(value: object) -> None:
        print(json.dumps(value), file=answers, flush=True)

    try:
        bridge = module_from_spec(ModuleSpec("espeakbridge", ExtensionFileLoader("espeakbridge", path), origin=path))
        # Relative, because espeak-ng cuts a long path short and misreads some that are not ASCII.
        bridge.initialize(os.path.join(os.curdir, "espeak-ng-data"))  # noqa: PTH118 - pathlib is slow to import
        bridge.set_voice(voice)
    except (ImportError, RuntimeError) as error:
        answer(str(error))
        return
    answer(None)
    for line in sys.stdin.buffer:
        text, seconds = json.loads(line)
        faulthandler.dump_traceback_later(seconds, exit=True)  # this timer needs no GIL, which the bridge holds
        bridge.set_voice(voice)  # a foreign word can leave another language chosen
        clauses = bridge.get_phonemes(text)
        bridge.get_phonemes(" ")  # takes a character that was read ahead, which would open the next text
        faulthandler.cancel_dump_traceback_later()
        answer(clauses)


if __name__ == "__main__":
    main(*sys.argv[1:])
