Feature: Our web service
  An example to replace: kubevet's general steps, and one of our own.

  Rule: The service comes up with the replicas it asks for

    Scenario: Two replicas start
      When the template "web" is applied
        | name     | value |
        | replicas | 2     |
      Then the Deployment "web" comes to have "status.readyReplicas" equal to "2"
      And an event "ScalingReplicaSet" is seen for the Deployment "web"
      And every "web" pod has an address
