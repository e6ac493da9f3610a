services:
  - scheme: memx
    type: memory
    class: adk_memory_ext.from_uri
  - scheme: linked
    type: session
    class: adk_memory_ext.linked_from_uri
