"""The engine, which chooses an executor for each job and starts Spark only when it is needed."""

import os
from contextlib import ExitStack, suppress
from functools import partial
from typing import Self

lazy from pyspark.sql import SparkSession

from notegram.errors import NotegramError
from notegram.execution import spark_launcher
lazy from notegram.execution.executor import Executor
lazy from notegram.execution.in_process import InProcessExecutor
lazy from notegram.execution.spark import SparkExecutor


class Engine:
    """Runs jobs in this process if they are small, and on Spark otherwise.

    If a classic or Spark Connect session already exists, as in a notebook, the engine uses it
    without changing its settings and leaves it running. A session that the engine started stops
    when the `with` block ends.

    Args:
        master: A Spark master URL. If given, every job runs on Spark.
        partitions: The number of Spark tasks per stage. If given, every job runs on Spark.
    """

    def __init__(self, master: str | None = None, partitions: int | None = None) -> None:
        self._master, self._partition_count = master, partitions
        self._session: SparkSession | None = None
        self._owns_session = False
        self.activity = "Starting"
        """The current step, for a progress bar."""

    def __enter__(self) -> Self:
        if spark_launcher.is_submitted():
            # YARN fails an application whose driver creates its SparkContext late or never.
            with ExitStack() as stack:
                stack.push(self)  # `__exit__` converts a start-up error
                self._get_session("started by spark-submit")
                stack.pop_all()
        return self

    def __exit__(self, error_type: object, error: BaseException | None, traceback: object) -> None:
        session, self._session = self._session, None
        if session and self._owns_session:
            with suppress(Exception):  # the JVM may have died, which `error` already reports
                session.stop()
        if error and type(error).__module__.startswith(("pyspark", "py4j")):
            if _was_interrupted(error):
                raise KeyboardInterrupt from None
            raise NotegramError(spark_launcher.extract_root_cause(error)) from error

    @property
    def started(self) -> bool:
        """Whether this engine has a Spark session."""
        return self._session is not None

    @property
    def spark(self) -> SparkSession:
        """The Spark session, which is started on first use."""
        return self._get_session("Engine.spark was accessed")

    def choose_executor(
        self, note_count: float, crossover_note_count: float, sql_option: str | None = None
    ) -> Executor:
        """Return the faster executor that can run a job.

        Args:
            note_count: The size of the job's input.
            crossover_note_count: The size at which both executors take equally long on two cores.
            sql_option: The name of an option that contains Spark SQL, if there is one.
        """
        threshold = _scale_crossover(crossover_note_count, os.process_cpu_count() or 1)
        describe_size = partial(
            "about {:,.0f} notes, {} the threshold of {:,.0f}".format, note_count
        )
        if self._master or self._partition_count:
            reason = "--master is set" if self._master else "--partitions is set"
        elif spark_launcher.is_submitted():
            reason = "started by spark-submit"
        elif sql_option:
            reason = f"{sql_option} is evaluated by Spark SQL"
        elif note_count > threshold:
            reason = describe_size("above", threshold)
        else:
            return InProcessExecutor(describe_size("within", threshold))
        return SparkExecutor(self._get_session(reason), self._partition_count, reason)

    def get_task_progress(self) -> tuple[int, int]:
        """Return the completed and total task counts of the active Spark jobs, if known."""
        context = self._session and spark_launcher.get_spark_context(self._session)
        if not context:
            return 0, 0
        tracker = context.statusTracker()
        jobs = filter(None, map(tracker.getJobInfo, tracker.getActiveJobsIds()))
        stage_ids = (stage_id for job in jobs for stage_id in job.stageIds)
        stages = list(filter(None, map(tracker.getStageInfo, stage_ids)))
        completed_count = sum(stage.numCompletedTasks for stage in stages)
        return completed_count, sum(stage.numTasks for stage in stages)

    def _get_session(self, reason: str) -> SparkSession:
        if not self._session:
            spark_launcher.silence_spark_warnings()
            existing_session = spark_launcher.find_existing_session()
            self._session = existing_session or spark_launcher.start_session(self._master, reason)
            self._owns_session = existing_session is None
        return self._session


def _was_interrupted(error: BaseException | None) -> bool:
    """Return whether `error` followed Ctrl-C, on which PySpark cancels its jobs and they fail."""
    while error and not isinstance(error, KeyboardInterrupt):
        error = error.__context__
    return error is not None


def _scale_crossover(two_core_note_count: float, core_count: int) -> float:
    """Return the input size at which `core_count` cores save as much time as Spark's start costs.

    >>> _scale_crossover(100, 1), _scale_crossover(100, 2), _scale_crossover(100, 5)
    (100.0, 100.0, 62.5)
    """
    core_count = max(core_count, 2)
    return two_core_note_count * core_count / (2 * (core_count - 1))
