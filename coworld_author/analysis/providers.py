"""How the providers of language models are known: by their addresses, their names and their variables."""

import re

PROVIDER = re.compile(
    r"(?:api\.(?:anthropic\.com|openai\.com|mistral\.ai|cohere\.(?:ai|com)|groq\.com|together\.(?:ai|xyz)|deepseek\.com"
    r"|x\.ai|fireworks\.ai|perplexity\.ai|cerebras\.ai|deepinfra\.com|moonshot\.(?:ai|cn))"
    r"|(?:api\.)?openrouter\.ai|bedrock[\w-]*\.[\w-]+\.(?:amazonaws\.com|api\.aws)"
    r"|generativelanguage\.googleapis\.com|(?:[\w-]+-)?aiplatform\.googleapis\.com"
    r"|[\w-]+\.(?:openai|services\.ai)\.azure\.com|(?:api-inference|router)\.huggingface\.co)\.?(?::\d+)?",
    re.IGNORECASE,
)
CLOUD_CREDENTIALS = re.compile(
    r"(?:169\.254\.(?:169\.254|170\.23?)|\[?fd00:ec2::254\]?|metadata\.google\.internal"
    r"|sts\.(?:[\w-]+\.)?amazonaws\.com)\.?(?::\d+)?",
    re.IGNORECASE,
)
"""Where a cloud's SDK looks for credentials, whether it wants a model or a bucket."""
LANGUAGE_MODEL = re.compile(
    r"(?<![a-z])(?:llms?|bedrock|anthropic|open_?router|openai|claude|gpt|gemini|language model"
    r"|model (?:call|endpoint|reply|credentials))(?![a-z])",
    re.IGNORECASE,
)
UNSERVED_VARIABLE = re.compile(
    r"\w*BEDROCK\w*|(?:ANTHROPIC|CLAUDE|OPENAI|OPENROUTER|GEMINI|MISTRAL|GROQ|DEEPSEEK|XAI|LLM)_(?:API_)?KEY(?:_UR[IL])?"
)
"""A name that goes with a route to a model other than the sidecar."""
