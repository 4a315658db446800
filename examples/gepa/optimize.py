"""GEPA tunes a prompt on the practice cases, and Frostgate judges its result on the holdout.

pip install -r requirements.txt
python optimize.py prompts/answer.md openai/gpt-4.1 300  # the subject, who reflects, GEPA's calls
"""
import json, subprocess, sys
import gepa

def practise(*flags, files={}):
    command = ["frostgate", "try", "-", f"--subject={sys.argv[1]}", "--format=json", *flags]
    ran = subprocess.run(command, input=json.dumps({"files": files}), stdout=subprocess.PIPE, text=True)
    return json.loads(ran.stdout) if ran.returncode < 2 else sys.exit(2)

class Adapter(gepa.GEPAAdapter):
    def evaluate(self, batch, candidate, capture_traces=False):
        tried = practise(*(f"--case={case['case']}" for case in batch), files=candidate)["rows"]
        rows = [next(row for row in tried if row.items() >= case.items()) for case in batch]
        return gepa.EvaluationBatch(rows, [row["score"] or 0 for row in rows], rows)

    def make_reflective_dataset(self, candidate, batch, names):
        lesson = lambda row: {"Input": row["question"], "Output": row["shown"], "Faults": row["reasons"]}
        return {name: list(map(lesson, batch.trajectories)) for name in names}

start = practise("--list")
result = gepa.optimize(start["files"], start["rows"], adapter=Adapter(), reflection_lm=sys.argv[2], max_metric_calls=int(sys.argv[3]))
best = json.dumps({"files": result.best_candidate})
sys.exit(subprocess.run(["frostgate", "evaluate", "-", "--better", "--all"], input=best, text=True).returncode)
