"""An HTTP service that projects vectors, and searches and updates a saved index.

    export JLSKETCH_SPEC="jlsketch/1 gaussian n_features=4 n_components=2 seed=7"
    export JLSKETCH_INDEX=docs.index
    uvicorn --app-dir examples service:app

Either variable may be left out. A map is made from its spec, so any number of workers agree without
sharing anything. An index has one writer, so with one, run a single worker.
"""

import contextlib
import os
import threading
from pathlib import Path

import numpy as np
from fastapi import FastAPI, HTTPException
from pydantic import BaseModel, Field

import jlsketch as jl

MOST_VECTORS = 1024

spec, folder = os.environ.get("JLSKETCH_SPEC"), os.environ.get("JLSKETCH_INDEX")
if not (spec or folder):
    raise RuntimeError("set JLSKETCH_SPEC to the spec of a map, or JLSKETCH_INDEX to a folder")
app = FastAPI(title="jlsketch example")

Label = str | int | float | bool | None


class Batch(BaseModel):
    vectors: list[list[float]]

    def matrix(self, width: int | None) -> np.ndarray:
        if (count := len(self.vectors)) > MOST_VECTORS:
            raise HTTPException(413, f"send at most {MOST_VECTORS} vectors at once, got {count}")
        width = width or len(self.vectors[0] if count else [0])
        for row, vector in enumerate(self.vectors):
            if len(vector) != width:
                raise HTTPException(422, f"vector {row} has {len(vector)} features, not {width}")
        return np.reshape(self.vectors, (count, width))


class Projected(Batch):
    spec: str  # keep it with the vectors: only those of one map can be compared
    worker: int


class Query(Batch):
    top: int = Field(10, le=1000)
    where: dict[str, Label | list[Label]] | None = None


class Rows(Batch):
    ids: list[int] | list[str] | None = None
    labels: dict[str, list[Label]] | None = None


class Removal(BaseModel):
    ids: list[int] | list[str]


@contextlib.contextmanager
def refusals():
    try:
        yield
    except KeyError as error:
        raise HTTPException(404, str(error)) from error
    except (TypeError, ValueError) as error:
        raise HTTPException(422, str(error)) from error


# FastAPI runs each plain `def` on threads of its own, which share the map and the index. So a
# request gets one thread.
if spec:
    projection = jl.from_spec(spec)

    @app.post("/project")
    def project(batch: Batch) -> Projected:
        with refusals():
            Y = projection.transform(batch.matrix(projection.n_features), threads=1)
        return Projected(vectors=Y.tolist(), spec=projection.spec, worker=os.getpid())


if folder:
    if not Path(folder, "index.json").exists():
        jl.Index(metric="cosine").save(folder)
    index, writing = jl.Index.load(folder), threading.Lock()

    @contextlib.contextmanager
    def update():
        """An update is acknowledged only once it is on disk, and is undone if it cannot be."""
        global index
        with writing:
            with refusals():
                yield
            try:
                index.save(folder, originals="link")
            except (OSError, ValueError) as error:
                index = jl.Index.load(folder)
                raise HTTPException(503, "the update could not be saved") from error

    @app.post("/search")
    def search(query: Query) -> dict:
        with refusals():
            queries = query.matrix(index.n_features)
            ids, values = index.search(queries, query.top, where=query.where, threads=1)
        return {"ids": ids.tolist(), "values": values.tolist()}

    @app.post("/add")
    def add(rows: Rows) -> dict:
        with update():
            X, dtype = rows.matrix(index.n_features), index.settings()["dtype"] or "float32"
            # JSON has only float64, so a float type is rounded to.
            with np.errstate(over="ignore"):
                X = X.astype(dtype) if "float" in dtype else X
            ids = index.add(X, rows.ids, rows.labels)
        return {"ids": ids.tolist(), "rows": len(index)}

    @app.post("/remove")
    def remove(removal: Removal) -> dict:
        with update():
            index.remove(removal.ids)
        return {"rows": len(index)}
