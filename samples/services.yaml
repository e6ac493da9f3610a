services:
  - scheme: memx
    type: memory
    class: adk_memory_ext.from_uri
