"""An HTTP service that projects vectors with the map whose spec is in JLSKETCH_SPEC.

    export JLSKETCH_SPEC="jlsketch/1 gaussian n_features=4 n_components=2 seed=7"
    uvicorn --app-dir examples service:app --workers 2
    curl 127.0.0.1:8000/project -H 'Content-Type: application/json' -d '{"vectors": [[1,2,3,4]]}'

Each worker makes the map from that line, so workers agree without sharing anything.
"""

import os

import numpy as np
from fastapi import FastAPI, HTTPException
from pydantic import BaseModel

import jlsketch as jl

MOST_VECTORS = 1024

if "JLSKETCH_SPEC" not in os.environ:
    raise RuntimeError("set JLSKETCH_SPEC to the spec of the map to serve")
projection = jl.from_spec(os.environ["JLSKETCH_SPEC"])
app = FastAPI(title="jlsketch example")


class Batch(BaseModel):
    vectors: list[list[float]]


class Projected(Batch):
    spec: str  # keep it with the vectors: only those of one map can be compared
    worker: int


# FastAPI runs a plain `def` on its own threads, which all share the map.
@app.post("/project")
def project(batch: Batch) -> Projected:
    count, width = len(batch.vectors), projection.n_features
    if count > MOST_VECTORS:
        raise HTTPException(413, f"send at most {MOST_VECTORS} vectors at once, got {count}")
    for row, vector in enumerate(batch.vectors):
        if len(vector) != width:
            raise HTTPException(422, f"vector {row} has {len(vector)} features, not {width}")
    try:
        # One thread a request, since the workers already occupy the cores.
        Y = projection.transform(np.reshape(batch.vectors, (count, width)), threads=1)
    except ValueError as error:  # NaN, infinity or overflow
        raise HTTPException(422, str(error)) from error
    return Projected(vectors=Y.tolist(), spec=projection.spec, worker=os.getpid())
