"""`spark_counts.py FOLDER TEXT ORDER` counts into Parquet files, and prints the seconds without Spark's start."""

import sys
import time

from pyspark.ml.feature import NGram
from pyspark.sql import SparkSession, functions

folder, text, order = sys.argv[1:]
options = {
    "spark.driver.host": "127.0.0.1",
    "spark.driver.memory": "6g",
    "spark.sql.shuffle.partitions": 8,
    "spark.ui.enabled": "false",
}
spark = SparkSession.builder.master("local[2]").config(map=options).getOrCreate()
started = time.perf_counter()
lines = spark.read.text(text).selectExpr("split(concat('<s> ', value, ' </s>'), '[ \\t]+') AS words")
for n in range(1, int(order) + 1):
    grams = NGram(n=n, inputCol="words", outputCol="grams").transform(lines).select(functions.explode("grams"))
    grams.groupBy("col").count().write.parquet(f"{folder}/{n}", mode="overwrite")
print(time.perf_counter() - started)
