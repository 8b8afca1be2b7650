"""What a corpus's child process does with one job."""

import gc
import traceback
from collections.abc import Callable

from spirvm.commands.check import check_file, report_text
from spirvm.commands.status import classify, salvaged_text
from spirvm.diagnostics.status import Status
from spirvm.verify.corpus.isolation import serve
from spirvm.verify.corpus.jobs import Job, Result, failure
from spirvm.verify.diff.rounds import diff_files
from spirvm.verify.diff.text import render


def _check(job: Job) -> Result:
    report = check_file(*job.paths)
    summary = "".join(f"{p['stage']}: {p['message']}" for p in report["problems"][:1])
    return {"summary": summary, "text": report_text(report), "report": report}


def _diff(job: Job) -> Result:
    assert job.settings
    report = diff_files(job.paths[0], job.paths[1] if job.paths[1:] else None, job.settings)
    return {"summary": report["summary"], "text": render(report), "report": report}


def _task(job: Job) -> Result:
    result = {"check": _check, "diff": _diff}[job.task](job)
    return {"exit_status": result["report"]["exit_status"], **result}


def handle(job: Job, task: Callable[[Job], Result] = _task) -> Result:
    try:
        return task(job)
    except Exception as error:
        status, message = classify(error)
        text = traceback.format_exc() if status is Status.INTERNAL_ERROR else message
        return failure(status, message) | {"text": f"{salvaged_text(error)}\n{text}".lstrip()}
    finally:
        gc.collect()  # one module's garbage must not count against the next one's limit


if __name__ == "__main__":
    serve(handle)
