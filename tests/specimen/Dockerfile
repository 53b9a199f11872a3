FROM python:3.12-slim
RUN pip install --no-cache-dir websockets==15.0.1 && python -c "import asyncio, urllib.request, websockets.asyncio.server, websockets.asyncio.client"
WORKDIR /specimen
COPY *.py *.html ./
