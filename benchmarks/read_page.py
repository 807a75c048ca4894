"""Reads a rendered page with an OCR client, and prints as JSON the lines, the fastest call's time and the peak RSS.

usage: PYTHON read_page.py paddleocr|paddleocr-no-onednn|rapidocr DETECTOR RECOGNIZER

PYTHON has the client, and needs no graphopt. Nothing is downloaded.
"""

import json
import os
import resource
import sys
import tempfile
import time
from functools import partial
from importlib.metadata import version
from pathlib import Path

os.environ.update(OMP_NUM_THREADS="1", MKL_NUM_THREADS="1", GLOG_minloglevel="3")

import numpy as np
from PIL import Image, ImageDraw, ImageFont

LINES = (
    "Minutes of the harbour committee",
    "The north pier reopens on 9 June",
    "Mooring fees rise from 42 to 45 a week",
    "Dredging starts after the regatta",
    "Two new cranes were approved",
    "The next meeting is in room 318",
)
CALLS = 3


def rendered_page():
    page = Image.new("RGB", (960, 736), "white")
    for index, line in enumerate(LINES):
        ImageDraw.Draw(page).text((70, 60 + 105 * index), line, "black", ImageFont.load_default(38))
    return np.array(page)


def paddleocr(detector, recognizer, scratch, onednn=True):
    # PaddleX would look for its model hosts, and fetch a font to draw with. Any file stands in for that.
    offline = {"DISABLE_MODEL_SOURCE_CHECK": "True", "LOCAL_FONT_FILE_PATH": __file__, "CACHE_HOME": scratch}
    os.environ.update({f"PADDLE_PDX_{name}": value for name, value in offline.items()}, HF_HUB_OFFLINE="1")
    import yaml
    from paddleocr import PaddleOCR

    options = {f"use_{step}": False for step in ("doc_orientation_classify", "doc_unwarping", "textline_orientation")}
    for stage, folder in (("detection", detector), ("recognition", recognizer)):
        name = yaml.safe_load(Path(folder, "inference.yml").read_text("utf-8"))["Global"]["model_name"]
        options |= {f"text_{stage}_model_dir": folder, f"text_{stage}_model_name": name}
    reader = PaddleOCR(device="cpu", cpu_threads=1, enable_mkldnn=onednn, **options)
    return lambda page: reader.predict(page)[0]["rec_texts"]


def rapidocr(detector, recognizer, scratch):
    from rapidocr_paddle import RapidOCR

    reader = RapidOCR(det_model_path=detector, rec_model_path=recognizer)
    return lambda page: [text for _, text, _ in reader(page, use_cls=False)[0]]


CLIENTS = {"paddleocr": paddleocr, "paddleocr-no-onednn": partial(paddleocr, onednn=False), "rapidocr": rapidocr}


def main(client, detector, recognizer):
    page, times = rendered_page(), []
    with tempfile.TemporaryDirectory() as scratch:
        read = CLIENTS[client](detector, recognizer, scratch)
        for _ in range(CALLS):
            start = time.process_time()
            lines = read(page)
            times.append(time.process_time() - start)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(json.dumps({"lines": lines, "seconds": min(times), "mib": peak, "paddle": version("paddlepaddle")}))


if __name__ == "__main__":
    main(*sys.argv[1:])
