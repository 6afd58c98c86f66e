"""Starting a Spark session, and reducing its stack traces to one line."""

import logging
import os
import re
import shutil
import sys
import tempfile
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

lazy from pyspark import SparkConf, SparkContext
lazy from pyspark.sql import SparkSession

from notegram.errors import NotegramError

_DEFAULT_SETTINGS = {
    "spark.app.name": "notegram",
    "spark.ui.showConsoleProgress": "false",
    # A row may hold a whole work or shard, so its size in bytes does not predict its cost.
    "spark.sql.adaptive.enabled": "false",
    "spark.sql.execution.arrow.maxBytesPerBatch": str(16 * 2**20),
    "spark.executorEnv.OPENBLAS_NUM_THREADS": "1",
}
_LOCAL_MASTER_SETTINGS = {
    "spark.driver.host": "127.0.0.1",
    "spark.driver.bindAddress": "127.0.0.1",
    "spark.sql.artifact.isolation.enabled": "false",
    "spark.python.daemon.module": "notegram.execution.daemon",
}
_LAUNCH_SETTINGS = {
    "spark.ui.enabled": "false",
    # The JVM only forwards batches, and its optimising compiler would take a core from Python.
    "spark.driver.defaultJavaOptions": "-XX:TieredStopAtLevel=1 -XX:+UseParallelGC",
}
_DEFAULT_MASTER = "local[*,3]"  # every core, and three attempts per task
_MAX_MESSAGE_LENGTH = 500
_HEAP_ADVICE = (
    "Java's heap is probably too small: raise SPARK_DRIVER_MEMORY (on a cluster, "
    "spark.executor.memory) or --partitions"
)


def is_submitted() -> bool:
    """Return whether this process was started by `spark-submit`."""
    return "PYSPARK_GATEWAY_PORT" in os.environ


def find_existing_session() -> SparkSession | None:
    """Return the session that the calling program has already created, if any."""
    from pyspark.errors import PySparkRuntimeError

    try:
        return SparkSession.active()
    except PySparkRuntimeError:
        return None


def get_spark_context(spark: SparkSession) -> SparkContext | None:
    """Return the context of `spark`, or None for a Spark Connect session, which has none."""
    return getattr(spark, "sparkContext", None)


def silence_spark_warnings() -> None:
    """Suppress log records that repeat an exception that notegram reports itself."""
    warnings.filterwarnings("ignore", "PySpark does not yet fully support pandas")
    for name in ("SQLQueryContextLogger", "DataFrameQueryContextLogger", "py4j"):
        logging.getLogger(name).disabled = True


def start_session(master: str | None, reason: str) -> SparkSession:
    """Create a session with notegram's default settings.

    Args:
        master: The master URL. None means the submitted one, or else every local core.
        reason: Why Spark is needed, for the error message if Java is missing.
    """
    if is_submitted():
        builder = SparkSession.builder.master(master) if master else SparkSession.builder
        spark = builder.getOrCreate()
        submitted_settings = spark.sparkContext.getConf()
        for key, value in _DEFAULT_SETTINGS.items():
            if key.startswith("spark.sql.") and not submitted_settings.contains(key):
                spark.conf.set(key, value)
        return spark
    _check_java_installed(reason)
    is_local = (master or _DEFAULT_MASTER).startswith("local")
    if is_local:
        os.environ["SPARK_LOCAL_IP"] = "127.0.0.1"
        os.environ["PYSPARK_PYTHON"] = sys.executable
    os.environ.setdefault("PYSPARK_PYTHON", sys.executable)
    settings = _DEFAULT_SETTINGS | _LAUNCH_SETTINGS | (_LOCAL_MASTER_SETTINGS if is_local else {})
    settings |= {"spark.master": master or _DEFAULT_MASTER, "spark.driver.memory": _get_heap_size()}
    with _capture_jvm_output():
        conf = SparkConf().setAll(list(settings.items()))
        return SparkSession.builder.config(conf=conf).getOrCreate()


def _check_java_installed(reason: str) -> None:
    java_home = os.environ.get("JAVA_HOME")
    if not shutil.which(f"{java_home}/bin/java" if java_home else "java"):
        searched = f"in JAVA_HOME={java_home}" if java_home else "on PATH"
        raise NotegramError(
            f"this run needs Spark ({reason}), which needs Java 17 or later; "
            f"no java executable was found {searched}"
        )


def _get_heap_size() -> str:
    """Return a quarter of physical memory, which leaves the rest to the Python workers."""
    physical_bytes = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    return os.environ.get("SPARK_DRIVER_MEMORY", f"{max(1024, physical_bytes // 4 >> 20)}m")


@contextmanager
def _capture_jvm_output() -> Iterator[None]:
    """Redirect stdout and stderr, which the JVM inherits, to a log that explains a failed start."""
    log_path = os.environ.get("NOTEGRAM_LOG")
    with open(log_path, "a+b") if log_path else tempfile.TemporaryFile() as log:
        saved_descriptors = {descriptor: os.dup(descriptor) for descriptor in (1, 2)}
        try:
            for descriptor in saved_descriptors:
                os.dup2(log.fileno(), descriptor)
            yield
        except Exception as error:
            log.seek(0)
            cause = _describe_start_failure(log.read().decode(errors="replace"), error)
            raise NotegramError(f"Spark did not start: {cause}") from error
        finally:
            for descriptor, saved_descriptor in saved_descriptors.items():
                os.dup2(saved_descriptor, descriptor)
                os.close(saved_descriptor)


def _describe_start_failure(log_text: str, error: Exception) -> str:
    if "UnsupportedClassVersionError" in log_text:
        return "it needs Java 17 or later"
    messages = re.findall(r"(?:Exception|Error)\b:? (.+)", log_text)
    return messages[0] if messages else extract_root_cause(error)


def extract_root_cause(error: BaseException) -> str:
    """Return the message of the root cause in a JVM or Python worker stack trace."""
    text = str(error)
    if match := re.search(r"^notegram\.errors\.\w+: (.*)", text, re.MULTILINE):
        return match[1]
    messages = re.findall(
        r"^\s*(?:Caused by: |: )?[\w.]*(?:Error|Exception): (.*)", text, re.MULTILINE
    )
    message = (messages[-1] if messages else text.strip().partition("\n")[0])[:_MAX_MESSAGE_LENGTH]
    # In local mode, a task that exhausts the heap stops the JVM before its error is reported.
    if "Java heap space" in message or "SparkContext was shut down" in message:
        return f"{message}; {_HEAP_ADVICE}"
    return message
