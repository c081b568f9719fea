@eviction @slow
Feature: Memory pressure
  When a machine runs short of memory, it evicts the pod that caused the shortage, in good time.
  Pods that keep to what they asked for are spared, and the machine itself stays in service.

  Rule: The pod that takes more than it asked for goes
    That is node-pressure eviction. What a pod asked for is its memory request.

    Scenario Outline: A greedy pod is evicted on <system>
      Given a <system> machine that may be filled, where a modest pod uses less than its 500 MiB
      When a greedy pod of low priority takes more and more memory
      Then the greedy pod is evicted for memory
      And the modest pod keeps running
      And the machine recovers
      And the machine was in service throughout

      Examples: Linux
        | system |
        | Linux  |

      @windows @disruptive
      Examples: Windows
        | system  |
        | Windows |

    Scenario Outline: Of two pods over their requests on <system>, the lower priority goes first
      Given a <system> machine that may be filled, where a modest pod uses less than its 500 MiB
      And a small pod of the lowest priority uses a little more than it asked for
      When a greedy pod of low priority takes more and more memory
      Then the small pod is evicted for memory, before the greedy one
      And the greedy pod is evicted for memory
      And the modest pod keeps running
      And the machine recovers

      Examples: Linux
        | system |
        | Linux  |

      @windows @disruptive
      Examples: Windows
        | system  |
        | Windows |

  Rule: A machine under pressure takes no new work until it has recovered
    Meanwhile its node has the MemoryPressure condition, and a taint.

    Scenario Outline: A new pod waits out the pressure on <system>
      Given a <system> machine that may be filled, where a modest pod uses less than its 500 MiB
      When a greedy pod of low priority takes more and more memory
      Then the machine reports memory pressure
      When a new pod asks for that machine
      Then the new pod is kept off
      And the machine recovers
      And the new pod runs

      Examples: Linux
        | system |
        | Linux  |

      @windows @disruptive
      Examples: Windows
        | system  |
        | Windows |
