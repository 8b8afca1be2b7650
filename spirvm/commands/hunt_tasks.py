"""What a hunt's child process does with one job."""

from functools import partial

from spirvm.commands.corpus_tasks import handle
from spirvm.diagnostics.status import Status
from spirvm.verify.corpus.isolation import serve
from spirvm.verify.corpus.jobs import Job, Result
from spirvm.verify.hunt.reproducer import reproduce
from spirvm.verify.hunt.search import Hunt, Sighting, sightings

_SHARE_FOR_REDUCING = 0.8  # of a job's time, which leaves some for its report


def _task(job: Job) -> Result:
    match job.request:
        case (Hunt() as hunt, Sighting() as sighting, _):
            reproducer = reproduce(hunt, sighting, _SHARE_FOR_REDUCING * job.limits.seconds)
            return {"exit_status": 0, "summary": "", "text": "", "report": reproducer._asdict()}
        case (Hunt() as hunt, int(index), _):
            found = list(sightings(hunt, index))
            new = [each.group for each in found if not each.known]
            return {
                "exit_status": int(Status.RESULTS_DIFFER if new else Status.FINE),
                "summary": "".join(new[:1]),
                "text": "\n".join(f"{each.build}: {each.group}" for each in found),
                "report": {"failures": [each._asdict() for each in found]},
            }
    raise TypeError(job.request)


if __name__ == "__main__":
    serve(partial(handle, task=_task))
