"""What the README and the example clients review. It has a command injection, on purpose."""

import os

from flask import Flask, request

app = Flask(__name__)


@app.route("/ping")
def ping() -> str:
    os.system("ping -c 1 " + request.args["host"])
    return "sent"
