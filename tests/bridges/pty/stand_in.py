"""A stand-in for a prompt-and-answer program. It repeats each line, or does what the line says.

With `--editor` it reads through readline; with `--hidden` it turns the terminal's echo off.
"""

import hashlib
import os
import re
import subprocess
import sys
import termios
import time

if "--editor" in sys.argv:
    import readline  # noqa: F401
if "--hidden" in sys.argv:
    modes = termios.tcgetattr(0)
    modes[3] &= ~termios.ECHO
    termios.tcsetattr(0, termios.TCSANOW, modes)


def wait_for(name):
    while not os.path.exists(name):  # noqa: PTH110
        time.sleep(0.01)


print("A stand-in, not a model.")
prompt = "you> "
while True:
    line, prompt = input(prompt), "you> "
    match line.split(" ", 1):
        case ["digest", text]:
            print(hashlib.sha256(text.encode()).hexdigest())
        case ["bytes", text]:
            for byte in bytes.fromhex(text):
                os.write(1, bytes([byte]))
        case ["quote", name]:
            print("It said:\nyou> ", end="", flush=True)
            wait_for(name)
            # With the next prompt, so that the file says that all is printed.
            print(f"hello\n{prompt}", end="", flush=True)
            prompt = ""
            open("answered", "w").close()  # noqa: PTH123
        case ["hold", name]:
            print("First.")
            wait_for(name)
            print("Second.")
        case ["leave", status]:
            stubborn = "trap '' HUP TERM; echo $$ > draft; mv draft pid; exec sleep 300"
            subprocess.Popen(["sh", "-c", stubborn])
            wait_for("pid")
            print("Out of memory", end="", flush=True)
            if status.isdigit():
                sys.exit(int(status))
            wait_for(status)
        case ["arguments"]:
            print(sys.argv[1:])
        case ["Repeat", text]:
            print(re.search('"(.*)"', text)[1])
        case _:
            print(line)
