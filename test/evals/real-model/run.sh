#!/usr/bin/env bash
# Serves a real model on loopback with llama.cpp, and grades all three entrypoints against it.
#   npm run eval:real -- [MODEL] [options for the grader]
# MODEL is a GGUF file, or the Hugging Face name of a SmolLM2 model, which is downloaded and converted once.
set -euo pipefail

here=$(cd "$(dirname "$0")" && pwd)
cache=${XDG_CACHE_HOME:-$HOME/.cache}/triage-graph
cd "${INIT_CWD:-.}"
model=HuggingFaceTB/SmolLM2-1.7B-Instruct
if [[ $# -gt 0 && $1 != -* ]]; then model=$1; shift; fi
name=$(basename "$model" .gguf)

fail() { echo "$1" >&2; exit 2; }
need() { command -v "$1" >/dev/null || fail "$1 is not on PATH. It comes with $2."; }
need llama-server "llama.cpp (conda-forge, Homebrew)"
need curl curl
mkdir -p "$cache"

convert() {
  need llama-quantize llama.cpp
  need python3 "Python 3.10 or later"
  python3 -m venv "$cache/venv"
  "$cache/venv/bin/pip" install --quiet gguf==0.19.0 huggingface_hub safetensors ml_dtypes
  "$cache/venv/bin/python" "$here/to-gguf.py" "$model" "$file.f16"
  echo "Quantizing; its log is $cache/quantize.log" >&2
  llama-quantize "$file.f16" "$file.part" Q4_K_M >"$cache/quantize.log" 2>&1
  mv "$file.part" "$file"
  rm "$file.f16"
}

if [[ $model == *.gguf ]]; then
  file=$model
  [[ -f $file ]] || fail "There is no file $file."
else
  file=$cache/$name.gguf
  [[ -f $file ]] || convert
fi

port=$(node -e 'const s = net.createServer().listen(0, "127.0.0.1", () => { console.log(`${s.address().port}`); s.close(); })')
llama-server --model "$file" --host 127.0.0.1 --port "$port" --ctx-size 4096 --parallel 1 --jinja \
  >"$cache/server.log" 2>&1 &
server=$!
trap 'kill "$server" 2>/dev/null && wait "$server" || true' EXIT
until curl --silent --fail --noproxy '*' "http://127.0.0.1:$port/health" >/dev/null; do
  kill -0 "$server" 2>/dev/null || fail "llama-server stopped; see $cache/server.log."
  sleep 1
done

export AGENT_MODEL_PROVIDER=openai-compatible AGENT_MODEL=$name AGENT_CONTEXT_TOKENS=4096
export OPENAI_BASE_URL=http://127.0.0.1:$port/v1 OPENAI_API_KEY=local
export AGENT_MODEL_TIMEOUT_S=${AGENT_MODEL_TIMEOUT_S:-900}
tsx "$here/../grader/main.ts" --app-name workflow,triage_report_agent,coordinator --required-cases "" "$@"
