"""The server behind `lmforge serve`. See docs/server.md.

- `app`: puts the routes together, and runs them. Start here.
- `guard`, `limits`: who may make a request, and how much it may ask.
- `service`: what the routes share.
- `served_build`, `watcher`: a build in memory, and its replacement when the folder is rebuilt.
- `workers`: the threads that decode, and which work goes first.
- `stream`, `vosk`: live recognition, and its WebSocket protocol.
- `uploads`, `transcriptions`: sound files, and OpenAI's API for them.
- `search`: the routes for text: correction, typed syllables, documents and choices.
- `recording`: prompts, and the checks on a take.
- `store`: clips and their manifest, on disk.
- static/: the two pages.
"""
