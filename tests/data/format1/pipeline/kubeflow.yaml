components:
  comp-data-accepted:
    executorLabel: exec-data-accepted
    inputDefinitions:
      parameters:
        root:
          parameterType: STRING
        run_id:
          parameterType: STRING
  comp-data-report:
    executorLabel: exec-data-report
    inputDefinitions:
      parameters:
        root:
          parameterType: STRING
        run_id:
          parameterType: STRING
    outputDefinitions:
      artifacts:
        metrics:
          artifactType:
            schemaTitle: system.Metrics
            schemaVersion: 0.0.1
        verdict:
          artifactType:
            schemaTitle: system.Markdown
            schemaVersion: 0.0.1
  comp-datagate:
    executorLabel: exec-datagate
    inputDefinitions:
      parameters:
        allow:
          parameterType: STRING
        config:
          parameterType: STRING
        data:
          parameterType: STRING
        embeddings:
          parameterType: STRING
        epochs:
          parameterType: STRING
        fixed:
          parameterType: STRING
        floor:
          parameterType: STRING
        gate:
          parameterType: STRING
        max_steps:
          parameterType: STRING
        node:
          parameterType: STRING
        positive_label:
          parameterType: STRING
        preset:
          parameterType: STRING
        root:
          parameterType: STRING
        run_id:
          parameterType: STRING
        seed:
          parameterType: STRING
        slice_tolerance:
          parameterType: STRING
        symmetric:
          parameterType: STRING
        task:
          parameterType: STRING
        tolerance:
          parameterType: STRING
        validation:
          parameterType: STRING
        warm_start:
          parameterType: STRING
        window:
          parameterType: STRING
  comp-evaluator:
    executorLabel: exec-evaluator
    inputDefinitions:
      parameters:
        allow:
          parameterType: STRING
        config:
          parameterType: STRING
        data:
          parameterType: STRING
        embeddings:
          parameterType: STRING
        epochs:
          parameterType: STRING
        fixed:
          parameterType: STRING
        floor:
          parameterType: STRING
        gate:
          parameterType: STRING
        max_steps:
          parameterType: STRING
        node:
          parameterType: STRING
        positive_label:
          parameterType: STRING
        preset:
          parameterType: STRING
        root:
          parameterType: STRING
        run_id:
          parameterType: STRING
        seed:
          parameterType: STRING
        slice_tolerance:
          parameterType: STRING
        symmetric:
          parameterType: STRING
        task:
          parameterType: STRING
        tolerance:
          parameterType: STRING
        validation:
          parameterType: STRING
        warm_start:
          parameterType: STRING
        window:
          parameterType: STRING
  comp-examplegen:
    executorLabel: exec-examplegen
    inputDefinitions:
      parameters:
        allow:
          parameterType: STRING
        config:
          parameterType: STRING
        data:
          parameterType: STRING
        embeddings:
          parameterType: STRING
        epochs:
          parameterType: STRING
        fixed:
          parameterType: STRING
        floor:
          parameterType: STRING
        gate:
          parameterType: STRING
        max_steps:
          parameterType: STRING
        node:
          parameterType: STRING
        positive_label:
          parameterType: STRING
        preset:
          parameterType: STRING
        root:
          parameterType: STRING
        run_id:
          parameterType: STRING
        seed:
          parameterType: STRING
        slice_tolerance:
          parameterType: STRING
        symmetric:
          parameterType: STRING
        task:
          parameterType: STRING
        tolerance:
          parameterType: STRING
        validation:
          parameterType: STRING
        warm_start:
          parameterType: STRING
        window:
          parameterType: STRING
  comp-examplevalidator:
    executorLabel: exec-examplevalidator
    inputDefinitions:
      parameters:
        allow:
          parameterType: STRING
        config:
          parameterType: STRING
        data:
          parameterType: STRING
        embeddings:
          parameterType: STRING
        epochs:
          parameterType: STRING
        fixed:
          parameterType: STRING
        floor:
          parameterType: STRING
        gate:
          parameterType: STRING
        max_steps:
          parameterType: STRING
        node:
          parameterType: STRING
        positive_label:
          parameterType: STRING
        preset:
          parameterType: STRING
        root:
          parameterType: STRING
        run_id:
          parameterType: STRING
        seed:
          parameterType: STRING
        slice_tolerance:
          parameterType: STRING
        symmetric:
          parameterType: STRING
        task:
          parameterType: STRING
        tolerance:
          parameterType: STRING
        validation:
          parameterType: STRING
        warm_start:
          parameterType: STRING
        window:
          parameterType: STRING
  comp-model-accepted:
    executorLabel: exec-model-accepted
    inputDefinitions:
      parameters:
        root:
          parameterType: STRING
        run_id:
          parameterType: STRING
  comp-model-report:
    executorLabel: exec-model-report
    inputDefinitions:
      parameters:
        root:
          parameterType: STRING
        run_id:
          parameterType: STRING
    outputDefinitions:
      artifacts:
        metrics:
          artifactType:
            schemaTitle: system.Metrics
            schemaVersion: 0.0.1
        verdict:
          artifactType:
            schemaTitle: system.Markdown
            schemaVersion: 0.0.1
  comp-prepare:
    executorLabel: exec-prepare
    inputDefinitions:
      parameters:
        allow:
          parameterType: STRING
        config:
          parameterType: STRING
        data:
          parameterType: STRING
        embeddings:
          parameterType: STRING
        epochs:
          parameterType: STRING
        fixed:
          parameterType: STRING
        floor:
          parameterType: STRING
        gate:
          parameterType: STRING
        max_steps:
          parameterType: STRING
        node:
          parameterType: STRING
        positive_label:
          parameterType: STRING
        preset:
          parameterType: STRING
        root:
          parameterType: STRING
        run_id:
          parameterType: STRING
        seed:
          parameterType: STRING
        slice_tolerance:
          parameterType: STRING
        symmetric:
          parameterType: STRING
        task:
          parameterType: STRING
        tolerance:
          parameterType: STRING
        validation:
          parameterType: STRING
        warm_start:
          parameterType: STRING
        window:
          parameterType: STRING
  comp-pusher:
    executorLabel: exec-pusher
    inputDefinitions:
      parameters:
        allow:
          parameterType: STRING
        config:
          parameterType: STRING
        data:
          parameterType: STRING
        embeddings:
          parameterType: STRING
        epochs:
          parameterType: STRING
        fixed:
          parameterType: STRING
        floor:
          parameterType: STRING
        gate:
          parameterType: STRING
        max_steps:
          parameterType: STRING
        node:
          parameterType: STRING
        positive_label:
          parameterType: STRING
        preset:
          parameterType: STRING
        root:
          parameterType: STRING
        run_id:
          parameterType: STRING
        seed:
          parameterType: STRING
        slice_tolerance:
          parameterType: STRING
        symmetric:
          parameterType: STRING
        task:
          parameterType: STRING
        tolerance:
          parameterType: STRING
        validation:
          parameterType: STRING
        warm_start:
          parameterType: STRING
        window:
          parameterType: STRING
  comp-resolver:
    executorLabel: exec-resolver
    inputDefinitions:
      parameters:
        allow:
          parameterType: STRING
        config:
          parameterType: STRING
        data:
          parameterType: STRING
        embeddings:
          parameterType: STRING
        epochs:
          parameterType: STRING
        fixed:
          parameterType: STRING
        floor:
          parameterType: STRING
        gate:
          parameterType: STRING
        max_steps:
          parameterType: STRING
        node:
          parameterType: STRING
        positive_label:
          parameterType: STRING
        preset:
          parameterType: STRING
        root:
          parameterType: STRING
        run_id:
          parameterType: STRING
        seed:
          parameterType: STRING
        slice_tolerance:
          parameterType: STRING
        symmetric:
          parameterType: STRING
        task:
          parameterType: STRING
        tolerance:
          parameterType: STRING
        validation:
          parameterType: STRING
        warm_start:
          parameterType: STRING
        window:
          parameterType: STRING
  comp-schemagen:
    executorLabel: exec-schemagen
    inputDefinitions:
      parameters:
        allow:
          parameterType: STRING
        config:
          parameterType: STRING
        data:
          parameterType: STRING
        embeddings:
          parameterType: STRING
        epochs:
          parameterType: STRING
        fixed:
          parameterType: STRING
        floor:
          parameterType: STRING
        gate:
          parameterType: STRING
        max_steps:
          parameterType: STRING
        node:
          parameterType: STRING
        positive_label:
          parameterType: STRING
        preset:
          parameterType: STRING
        root:
          parameterType: STRING
        run_id:
          parameterType: STRING
        seed:
          parameterType: STRING
        slice_tolerance:
          parameterType: STRING
        symmetric:
          parameterType: STRING
        task:
          parameterType: STRING
        tolerance:
          parameterType: STRING
        validation:
          parameterType: STRING
        warm_start:
          parameterType: STRING
        window:
          parameterType: STRING
  comp-servingcheck:
    executorLabel: exec-servingcheck
    inputDefinitions:
      parameters:
        allow:
          parameterType: STRING
        config:
          parameterType: STRING
        data:
          parameterType: STRING
        embeddings:
          parameterType: STRING
        epochs:
          parameterType: STRING
        fixed:
          parameterType: STRING
        floor:
          parameterType: STRING
        gate:
          parameterType: STRING
        max_steps:
          parameterType: STRING
        node:
          parameterType: STRING
        positive_label:
          parameterType: STRING
        preset:
          parameterType: STRING
        root:
          parameterType: STRING
        run_id:
          parameterType: STRING
        seed:
          parameterType: STRING
        slice_tolerance:
          parameterType: STRING
        symmetric:
          parameterType: STRING
        task:
          parameterType: STRING
        tolerance:
          parameterType: STRING
        validation:
          parameterType: STRING
        warm_start:
          parameterType: STRING
        window:
          parameterType: STRING
  comp-statisticsgen:
    executorLabel: exec-statisticsgen
    inputDefinitions:
      parameters:
        allow:
          parameterType: STRING
        config:
          parameterType: STRING
        data:
          parameterType: STRING
        embeddings:
          parameterType: STRING
        epochs:
          parameterType: STRING
        fixed:
          parameterType: STRING
        floor:
          parameterType: STRING
        gate:
          parameterType: STRING
        max_steps:
          parameterType: STRING
        node:
          parameterType: STRING
        positive_label:
          parameterType: STRING
        preset:
          parameterType: STRING
        root:
          parameterType: STRING
        run_id:
          parameterType: STRING
        seed:
          parameterType: STRING
        slice_tolerance:
          parameterType: STRING
        symmetric:
          parameterType: STRING
        task:
          parameterType: STRING
        tolerance:
          parameterType: STRING
        validation:
          parameterType: STRING
        warm_start:
          parameterType: STRING
        window:
          parameterType: STRING
  comp-trainer:
    executorLabel: exec-trainer
    inputDefinitions:
      parameters:
        allow:
          parameterType: STRING
        config:
          parameterType: STRING
        data:
          parameterType: STRING
        embeddings:
          parameterType: STRING
        epochs:
          parameterType: STRING
        fixed:
          parameterType: STRING
        floor:
          parameterType: STRING
        gate:
          parameterType: STRING
        max_steps:
          parameterType: STRING
        node:
          parameterType: STRING
        positive_label:
          parameterType: STRING
        preset:
          parameterType: STRING
        root:
          parameterType: STRING
        run_id:
          parameterType: STRING
        seed:
          parameterType: STRING
        slice_tolerance:
          parameterType: STRING
        symmetric:
          parameterType: STRING
        task:
          parameterType: STRING
        tolerance:
          parameterType: STRING
        validation:
          parameterType: STRING
        warm_start:
          parameterType: STRING
        window:
          parameterType: STRING
  comp-transform:
    executorLabel: exec-transform
    inputDefinitions:
      parameters:
        allow:
          parameterType: STRING
        config:
          parameterType: STRING
        data:
          parameterType: STRING
        embeddings:
          parameterType: STRING
        epochs:
          parameterType: STRING
        fixed:
          parameterType: STRING
        floor:
          parameterType: STRING
        gate:
          parameterType: STRING
        max_steps:
          parameterType: STRING
        node:
          parameterType: STRING
        positive_label:
          parameterType: STRING
        preset:
          parameterType: STRING
        root:
          parameterType: STRING
        run_id:
          parameterType: STRING
        seed:
          parameterType: STRING
        slice_tolerance:
          parameterType: STRING
        symmetric:
          parameterType: STRING
        task:
          parameterType: STRING
        tolerance:
          parameterType: STRING
        validation:
          parameterType: STRING
        warm_start:
          parameterType: STRING
        window:
          parameterType: STRING
deploymentSpec:
  executors:
    exec-data-accepted:
      container:
        args:
        - accept
        - '{{$}}'
        command:
        - python
        - -P
        - -m
        - re2_pipeline.runners.container
        image: re2:1
    exec-data-report:
      container:
        args:
        - report
        - '{{$}}'
        - '{{$.outputs.artifacts[''verdict''].path}}'
        command:
        - python
        - -P
        - -m
        - re2_pipeline.runners.container
        image: re2:1
    exec-datagate:
      container:
        args:
        - node
        - '{{$}}'
        command:
        - python
        - -P
        - -m
        - re2_pipeline.runners.container
        image: re2:1
    exec-evaluator:
      container:
        args:
        - node
        - '{{$}}'
        command:
        - python
        - -P
        - -m
        - re2_pipeline.runners.container
        image: re2:1
    exec-examplegen:
      container:
        args:
        - node
        - '{{$}}'
        command:
        - python
        - -P
        - -m
        - re2_pipeline.runners.container
        image: re2:1
    exec-examplevalidator:
      container:
        args:
        - node
        - '{{$}}'
        command:
        - python
        - -P
        - -m
        - re2_pipeline.runners.container
        image: re2:1
    exec-model-accepted:
      container:
        args:
        - accept
        - '{{$}}'
        command:
        - python
        - -P
        - -m
        - re2_pipeline.runners.container
        image: re2:1
    exec-model-report:
      container:
        args:
        - report
        - '{{$}}'
        - '{{$.outputs.artifacts[''verdict''].path}}'
        command:
        - python
        - -P
        - -m
        - re2_pipeline.runners.container
        image: re2:1
    exec-prepare:
      container:
        args:
        - node
        - '{{$}}'
        command:
        - python
        - -P
        - -m
        - re2_pipeline.runners.container
        image: re2:1
    exec-pusher:
      container:
        args:
        - node
        - '{{$}}'
        command:
        - python
        - -P
        - -m
        - re2_pipeline.runners.container
        image: re2:1
    exec-resolver:
      container:
        args:
        - node
        - '{{$}}'
        command:
        - python
        - -P
        - -m
        - re2_pipeline.runners.container
        image: re2:1
    exec-schemagen:
      container:
        args:
        - node
        - '{{$}}'
        command:
        - python
        - -P
        - -m
        - re2_pipeline.runners.container
        image: re2:1
    exec-servingcheck:
      container:
        args:
        - node
        - '{{$}}'
        command:
        - python
        - -P
        - -m
        - re2_pipeline.runners.container
        image: re2:1
    exec-statisticsgen:
      container:
        args:
        - node
        - '{{$}}'
        command:
        - python
        - -P
        - -m
        - re2_pipeline.runners.container
        image: re2:1
    exec-trainer:
      container:
        args:
        - node
        - '{{$}}'
        command:
        - python
        - -P
        - -m
        - re2_pipeline.runners.container
        image: re2:1
    exec-transform:
      container:
        args:
        - node
        - '{{$}}'
        command:
        - python
        - -P
        - -m
        - re2_pipeline.runners.container
        image: re2:1
pipelineInfo:
  description: Trains a text-pair matcher, and pushes it if it passes the gate.
  name: re2
root:
  dag:
    tasks:
      data-accepted:
        cachingOptions: {}
        componentRef:
          name: comp-data-accepted
        dependentTasks:
        - data-report
        inputs:
          parameters:
            root:
              runtimeValue:
                constant: /srv/re2/root
            run_id:
              runtimeValue:
                constant: '{{$.pipeline_job_uuid}}'
        taskInfo:
          name: Data accepted
      data-report:
        cachingOptions: {}
        componentRef:
          name: comp-data-report
        dependentTasks:
        - prepare
        - transform
        inputs:
          parameters:
            root:
              runtimeValue:
                constant: /srv/re2/root
            run_id:
              runtimeValue:
                constant: '{{$.pipeline_job_uuid}}'
        retryPolicy:
          backoffDuration: 0s
          backoffFactor: 2.0
          backoffMaxDuration: 604800s
          maxRetryCount: 2
        taskInfo:
          name: Data report
      datagate:
        cachingOptions: {}
        componentRef:
          name: comp-datagate
        dependentTasks:
        - examplegen
        - examplevalidator
        - prepare
        - resolver
        inputs:
          parameters:
            allow:
              componentInputParameter: allow
            config:
              componentInputParameter: config
            data:
              componentInputParameter: data
            embeddings:
              componentInputParameter: embeddings
            epochs:
              componentInputParameter: epochs
            fixed:
              runtimeValue:
                constant: '{"data":{"train":"/srv/re2/spans","validation":null,"gate":null,"window":2,"options":{"text_a":null,"text_b":null,"label":null,"group":null,"encoding":null}},"devices":{"strategy":"auto","tpu":null},"beam":[],"cache":true,"metadata":null,"artifacts":null,"factory":null}'
            floor:
              componentInputParameter: floor
            gate:
              componentInputParameter: gate
            max_steps:
              componentInputParameter: max_steps
            node:
              runtimeValue:
                constant: DataGate
            positive_label:
              componentInputParameter: positive_label
            preset:
              componentInputParameter: preset
            root:
              runtimeValue:
                constant: /srv/re2/root
            run_id:
              runtimeValue:
                constant: '{{$.pipeline_job_uuid}}'
            seed:
              componentInputParameter: seed
            slice_tolerance:
              componentInputParameter: slice_tolerance
            symmetric:
              componentInputParameter: symmetric
            task:
              componentInputParameter: task
            tolerance:
              componentInputParameter: tolerance
            validation:
              componentInputParameter: validation
            warm_start:
              componentInputParameter: warm_start
            window:
              componentInputParameter: window
        retryPolicy:
          backoffDuration: 30s
          backoffFactor: 2.0
          backoffMaxDuration: 604800s
          maxRetryCount: 2
        taskInfo:
          name: DataGate
      evaluator:
        cachingOptions: {}
        componentRef:
          name: comp-evaluator
        dependentTasks:
        - examplegen
        - resolver
        - trainer
        inputs:
          parameters:
            allow:
              componentInputParameter: allow
            config:
              componentInputParameter: config
            data:
              componentInputParameter: data
            embeddings:
              componentInputParameter: embeddings
            epochs:
              componentInputParameter: epochs
            fixed:
              runtimeValue:
                constant: '{"data":{"train":"/srv/re2/spans","validation":null,"gate":null,"window":2,"options":{"text_a":null,"text_b":null,"label":null,"group":null,"encoding":null}},"devices":{"strategy":"auto","tpu":null},"beam":[],"cache":true,"metadata":null,"artifacts":null,"factory":null}'
            floor:
              componentInputParameter: floor
            gate:
              componentInputParameter: gate
            max_steps:
              componentInputParameter: max_steps
            node:
              runtimeValue:
                constant: Evaluator
            positive_label:
              componentInputParameter: positive_label
            preset:
              componentInputParameter: preset
            root:
              runtimeValue:
                constant: /srv/re2/root
            run_id:
              runtimeValue:
                constant: '{{$.pipeline_job_uuid}}'
            seed:
              componentInputParameter: seed
            slice_tolerance:
              componentInputParameter: slice_tolerance
            symmetric:
              componentInputParameter: symmetric
            task:
              componentInputParameter: task
            tolerance:
              componentInputParameter: tolerance
            validation:
              componentInputParameter: validation
            warm_start:
              componentInputParameter: warm_start
            window:
              componentInputParameter: window
        retryPolicy:
          backoffDuration: 30s
          backoffFactor: 2.0
          backoffMaxDuration: 604800s
          maxRetryCount: 2
        taskInfo:
          name: Evaluator
      examplegen:
        cachingOptions: {}
        componentRef:
          name: comp-examplegen
        inputs:
          parameters:
            allow:
              componentInputParameter: allow
            config:
              componentInputParameter: config
            data:
              componentInputParameter: data
            embeddings:
              componentInputParameter: embeddings
            epochs:
              componentInputParameter: epochs
            fixed:
              runtimeValue:
                constant: '{"data":{"train":"/srv/re2/spans","validation":null,"gate":null,"window":2,"options":{"text_a":null,"text_b":null,"label":null,"group":null,"encoding":null}},"devices":{"strategy":"auto","tpu":null},"beam":[],"cache":true,"metadata":null,"artifacts":null,"factory":null}'
            floor:
              componentInputParameter: floor
            gate:
              componentInputParameter: gate
            max_steps:
              componentInputParameter: max_steps
            node:
              runtimeValue:
                constant: ExampleGen
            positive_label:
              componentInputParameter: positive_label
            preset:
              componentInputParameter: preset
            root:
              runtimeValue:
                constant: /srv/re2/root
            run_id:
              runtimeValue:
                constant: '{{$.pipeline_job_uuid}}'
            seed:
              componentInputParameter: seed
            slice_tolerance:
              componentInputParameter: slice_tolerance
            symmetric:
              componentInputParameter: symmetric
            task:
              componentInputParameter: task
            tolerance:
              componentInputParameter: tolerance
            validation:
              componentInputParameter: validation
            warm_start:
              componentInputParameter: warm_start
            window:
              componentInputParameter: window
        retryPolicy:
          backoffDuration: 30s
          backoffFactor: 2.0
          backoffMaxDuration: 604800s
          maxRetryCount: 2
        taskInfo:
          name: ExampleGen
      examplevalidator:
        cachingOptions: {}
        componentRef:
          name: comp-examplevalidator
        dependentTasks:
        - schemagen
        - statisticsgen
        inputs:
          parameters:
            allow:
              componentInputParameter: allow
            config:
              componentInputParameter: config
            data:
              componentInputParameter: data
            embeddings:
              componentInputParameter: embeddings
            epochs:
              componentInputParameter: epochs
            fixed:
              runtimeValue:
                constant: '{"data":{"train":"/srv/re2/spans","validation":null,"gate":null,"window":2,"options":{"text_a":null,"text_b":null,"label":null,"group":null,"encoding":null}},"devices":{"strategy":"auto","tpu":null},"beam":[],"cache":true,"metadata":null,"artifacts":null,"factory":null}'
            floor:
              componentInputParameter: floor
            gate:
              componentInputParameter: gate
            max_steps:
              componentInputParameter: max_steps
            node:
              runtimeValue:
                constant: ExampleValidator
            positive_label:
              componentInputParameter: positive_label
            preset:
              componentInputParameter: preset
            root:
              runtimeValue:
                constant: /srv/re2/root
            run_id:
              runtimeValue:
                constant: '{{$.pipeline_job_uuid}}'
            seed:
              componentInputParameter: seed
            slice_tolerance:
              componentInputParameter: slice_tolerance
            symmetric:
              componentInputParameter: symmetric
            task:
              componentInputParameter: task
            tolerance:
              componentInputParameter: tolerance
            validation:
              componentInputParameter: validation
            warm_start:
              componentInputParameter: warm_start
            window:
              componentInputParameter: window
        retryPolicy:
          backoffDuration: 30s
          backoffFactor: 2.0
          backoffMaxDuration: 604800s
          maxRetryCount: 2
        taskInfo:
          name: ExampleValidator
      model-accepted:
        cachingOptions: {}
        componentRef:
          name: comp-model-accepted
        dependentTasks:
        - model-report
        inputs:
          parameters:
            root:
              runtimeValue:
                constant: /srv/re2/root
            run_id:
              runtimeValue:
                constant: '{{$.pipeline_job_uuid}}'
        taskInfo:
          name: Model accepted
      model-report:
        cachingOptions: {}
        componentRef:
          name: comp-model-report
        dependentTasks:
        - pusher
        inputs:
          parameters:
            root:
              runtimeValue:
                constant: /srv/re2/root
            run_id:
              runtimeValue:
                constant: '{{$.pipeline_job_uuid}}'
        retryPolicy:
          backoffDuration: 0s
          backoffFactor: 2.0
          backoffMaxDuration: 604800s
          maxRetryCount: 2
        taskInfo:
          name: Model report
      prepare:
        cachingOptions: {}
        componentRef:
          name: comp-prepare
        dependentTasks:
        - examplegen
        - resolver
        inputs:
          parameters:
            allow:
              componentInputParameter: allow
            config:
              componentInputParameter: config
            data:
              componentInputParameter: data
            embeddings:
              componentInputParameter: embeddings
            epochs:
              componentInputParameter: epochs
            fixed:
              runtimeValue:
                constant: '{"data":{"train":"/srv/re2/spans","validation":null,"gate":null,"window":2,"options":{"text_a":null,"text_b":null,"label":null,"group":null,"encoding":null}},"devices":{"strategy":"auto","tpu":null},"beam":[],"cache":true,"metadata":null,"artifacts":null,"factory":null}'
            floor:
              componentInputParameter: floor
            gate:
              componentInputParameter: gate
            max_steps:
              componentInputParameter: max_steps
            node:
              runtimeValue:
                constant: Prepare
            positive_label:
              componentInputParameter: positive_label
            preset:
              componentInputParameter: preset
            root:
              runtimeValue:
                constant: /srv/re2/root
            run_id:
              runtimeValue:
                constant: '{{$.pipeline_job_uuid}}'
            seed:
              componentInputParameter: seed
            slice_tolerance:
              componentInputParameter: slice_tolerance
            symmetric:
              componentInputParameter: symmetric
            task:
              componentInputParameter: task
            tolerance:
              componentInputParameter: tolerance
            validation:
              componentInputParameter: validation
            warm_start:
              componentInputParameter: warm_start
            window:
              componentInputParameter: window
        retryPolicy:
          backoffDuration: 30s
          backoffFactor: 2.0
          backoffMaxDuration: 604800s
          maxRetryCount: 2
        taskInfo:
          name: Prepare
      pusher:
        cachingOptions: {}
        componentRef:
          name: comp-pusher
        dependentTasks:
        - datagate
        - evaluator
        - resolver
        - servingcheck
        - trainer
        inputs:
          parameters:
            allow:
              componentInputParameter: allow
            config:
              componentInputParameter: config
            data:
              componentInputParameter: data
            embeddings:
              componentInputParameter: embeddings
            epochs:
              componentInputParameter: epochs
            fixed:
              runtimeValue:
                constant: '{"data":{"train":"/srv/re2/spans","validation":null,"gate":null,"window":2,"options":{"text_a":null,"text_b":null,"label":null,"group":null,"encoding":null}},"devices":{"strategy":"auto","tpu":null},"beam":[],"cache":true,"metadata":null,"artifacts":null,"factory":null}'
            floor:
              componentInputParameter: floor
            gate:
              componentInputParameter: gate
            max_steps:
              componentInputParameter: max_steps
            node:
              runtimeValue:
                constant: Pusher
            positive_label:
              componentInputParameter: positive_label
            preset:
              componentInputParameter: preset
            root:
              runtimeValue:
                constant: /srv/re2/root
            run_id:
              runtimeValue:
                constant: '{{$.pipeline_job_uuid}}'
            seed:
              componentInputParameter: seed
            slice_tolerance:
              componentInputParameter: slice_tolerance
            symmetric:
              componentInputParameter: symmetric
            task:
              componentInputParameter: task
            tolerance:
              componentInputParameter: tolerance
            validation:
              componentInputParameter: validation
            warm_start:
              componentInputParameter: warm_start
            window:
              componentInputParameter: window
        retryPolicy:
          backoffDuration: 30s
          backoffFactor: 2.0
          backoffMaxDuration: 604800s
          maxRetryCount: 2
        taskInfo:
          name: Pusher
      resolver:
        cachingOptions: {}
        componentRef:
          name: comp-resolver
        dependentTasks:
        - examplevalidator
        inputs:
          parameters:
            allow:
              componentInputParameter: allow
            config:
              componentInputParameter: config
            data:
              componentInputParameter: data
            embeddings:
              componentInputParameter: embeddings
            epochs:
              componentInputParameter: epochs
            fixed:
              runtimeValue:
                constant: '{"data":{"train":"/srv/re2/spans","validation":null,"gate":null,"window":2,"options":{"text_a":null,"text_b":null,"label":null,"group":null,"encoding":null}},"devices":{"strategy":"auto","tpu":null},"beam":[],"cache":true,"metadata":null,"artifacts":null,"factory":null}'
            floor:
              componentInputParameter: floor
            gate:
              componentInputParameter: gate
            max_steps:
              componentInputParameter: max_steps
            node:
              runtimeValue:
                constant: Resolver
            positive_label:
              componentInputParameter: positive_label
            preset:
              componentInputParameter: preset
            root:
              runtimeValue:
                constant: /srv/re2/root
            run_id:
              runtimeValue:
                constant: '{{$.pipeline_job_uuid}}'
            seed:
              componentInputParameter: seed
            slice_tolerance:
              componentInputParameter: slice_tolerance
            symmetric:
              componentInputParameter: symmetric
            task:
              componentInputParameter: task
            tolerance:
              componentInputParameter: tolerance
            validation:
              componentInputParameter: validation
            warm_start:
              componentInputParameter: warm_start
            window:
              componentInputParameter: window
        retryPolicy:
          backoffDuration: 30s
          backoffFactor: 2.0
          backoffMaxDuration: 604800s
          maxRetryCount: 2
        taskInfo:
          name: Resolver
      schemagen:
        cachingOptions: {}
        componentRef:
          name: comp-schemagen
        dependentTasks:
        - statisticsgen
        inputs:
          parameters:
            allow:
              componentInputParameter: allow
            config:
              componentInputParameter: config
            data:
              componentInputParameter: data
            embeddings:
              componentInputParameter: embeddings
            epochs:
              componentInputParameter: epochs
            fixed:
              runtimeValue:
                constant: '{"data":{"train":"/srv/re2/spans","validation":null,"gate":null,"window":2,"options":{"text_a":null,"text_b":null,"label":null,"group":null,"encoding":null}},"devices":{"strategy":"auto","tpu":null},"beam":[],"cache":true,"metadata":null,"artifacts":null,"factory":null}'
            floor:
              componentInputParameter: floor
            gate:
              componentInputParameter: gate
            max_steps:
              componentInputParameter: max_steps
            node:
              runtimeValue:
                constant: SchemaGen
            positive_label:
              componentInputParameter: positive_label
            preset:
              componentInputParameter: preset
            root:
              runtimeValue:
                constant: /srv/re2/root
            run_id:
              runtimeValue:
                constant: '{{$.pipeline_job_uuid}}'
            seed:
              componentInputParameter: seed
            slice_tolerance:
              componentInputParameter: slice_tolerance
            symmetric:
              componentInputParameter: symmetric
            task:
              componentInputParameter: task
            tolerance:
              componentInputParameter: tolerance
            validation:
              componentInputParameter: validation
            warm_start:
              componentInputParameter: warm_start
            window:
              componentInputParameter: window
        retryPolicy:
          backoffDuration: 30s
          backoffFactor: 2.0
          backoffMaxDuration: 604800s
          maxRetryCount: 2
        taskInfo:
          name: SchemaGen
      servingcheck:
        cachingOptions: {}
        componentRef:
          name: comp-servingcheck
        dependentTasks:
        - evaluator
        - examplegen
        - trainer
        inputs:
          parameters:
            allow:
              componentInputParameter: allow
            config:
              componentInputParameter: config
            data:
              componentInputParameter: data
            embeddings:
              componentInputParameter: embeddings
            epochs:
              componentInputParameter: epochs
            fixed:
              runtimeValue:
                constant: '{"data":{"train":"/srv/re2/spans","validation":null,"gate":null,"window":2,"options":{"text_a":null,"text_b":null,"label":null,"group":null,"encoding":null}},"devices":{"strategy":"auto","tpu":null},"beam":[],"cache":true,"metadata":null,"artifacts":null,"factory":null}'
            floor:
              componentInputParameter: floor
            gate:
              componentInputParameter: gate
            max_steps:
              componentInputParameter: max_steps
            node:
              runtimeValue:
                constant: ServingCheck
            positive_label:
              componentInputParameter: positive_label
            preset:
              componentInputParameter: preset
            root:
              runtimeValue:
                constant: /srv/re2/root
            run_id:
              runtimeValue:
                constant: '{{$.pipeline_job_uuid}}'
            seed:
              componentInputParameter: seed
            slice_tolerance:
              componentInputParameter: slice_tolerance
            symmetric:
              componentInputParameter: symmetric
            task:
              componentInputParameter: task
            tolerance:
              componentInputParameter: tolerance
            validation:
              componentInputParameter: validation
            warm_start:
              componentInputParameter: warm_start
            window:
              componentInputParameter: window
        retryPolicy:
          backoffDuration: 30s
          backoffFactor: 2.0
          backoffMaxDuration: 604800s
          maxRetryCount: 2
        taskInfo:
          name: ServingCheck
      statisticsgen:
        cachingOptions: {}
        componentRef:
          name: comp-statisticsgen
        dependentTasks:
        - examplegen
        inputs:
          parameters:
            allow:
              componentInputParameter: allow
            config:
              componentInputParameter: config
            data:
              componentInputParameter: data
            embeddings:
              componentInputParameter: embeddings
            epochs:
              componentInputParameter: epochs
            fixed:
              runtimeValue:
                constant: '{"data":{"train":"/srv/re2/spans","validation":null,"gate":null,"window":2,"options":{"text_a":null,"text_b":null,"label":null,"group":null,"encoding":null}},"devices":{"strategy":"auto","tpu":null},"beam":[],"cache":true,"metadata":null,"artifacts":null,"factory":null}'
            floor:
              componentInputParameter: floor
            gate:
              componentInputParameter: gate
            max_steps:
              componentInputParameter: max_steps
            node:
              runtimeValue:
                constant: StatisticsGen
            positive_label:
              componentInputParameter: positive_label
            preset:
              componentInputParameter: preset
            root:
              runtimeValue:
                constant: /srv/re2/root
            run_id:
              runtimeValue:
                constant: '{{$.pipeline_job_uuid}}'
            seed:
              componentInputParameter: seed
            slice_tolerance:
              componentInputParameter: slice_tolerance
            symmetric:
              componentInputParameter: symmetric
            task:
              componentInputParameter: task
            tolerance:
              componentInputParameter: tolerance
            validation:
              componentInputParameter: validation
            warm_start:
              componentInputParameter: warm_start
            window:
              componentInputParameter: window
        retryPolicy:
          backoffDuration: 30s
          backoffFactor: 2.0
          backoffMaxDuration: 604800s
          maxRetryCount: 2
        taskInfo:
          name: StatisticsGen
      trainer:
        cachingOptions: {}
        componentRef:
          name: comp-trainer
        dependentTasks:
        - data-accepted
        inputs:
          parameters:
            allow:
              componentInputParameter: allow
            config:
              componentInputParameter: config
            data:
              componentInputParameter: data
            embeddings:
              componentInputParameter: embeddings
            epochs:
              componentInputParameter: epochs
            fixed:
              runtimeValue:
                constant: '{"data":{"train":"/srv/re2/spans","validation":null,"gate":null,"window":2,"options":{"text_a":null,"text_b":null,"label":null,"group":null,"encoding":null}},"devices":{"strategy":"auto","tpu":null},"beam":[],"cache":true,"metadata":null,"artifacts":null,"factory":null}'
            floor:
              componentInputParameter: floor
            gate:
              componentInputParameter: gate
            max_steps:
              componentInputParameter: max_steps
            node:
              runtimeValue:
                constant: Trainer
            positive_label:
              componentInputParameter: positive_label
            preset:
              componentInputParameter: preset
            root:
              runtimeValue:
                constant: /srv/re2/root
            run_id:
              runtimeValue:
                constant: '{{$.pipeline_job_uuid}}'
            seed:
              componentInputParameter: seed
            slice_tolerance:
              componentInputParameter: slice_tolerance
            symmetric:
              componentInputParameter: symmetric
            task:
              componentInputParameter: task
            tolerance:
              componentInputParameter: tolerance
            validation:
              componentInputParameter: validation
            warm_start:
              componentInputParameter: warm_start
            window:
              componentInputParameter: window
        retryPolicy:
          backoffDuration: 30s
          backoffFactor: 2.0
          backoffMaxDuration: 604800s
          maxRetryCount: 2
        taskInfo:
          name: Trainer
      transform:
        cachingOptions: {}
        componentRef:
          name: comp-transform
        dependentTasks:
        - datagate
        - examplegen
        - prepare
        - schemagen
        inputs:
          parameters:
            allow:
              componentInputParameter: allow
            config:
              componentInputParameter: config
            data:
              componentInputParameter: data
            embeddings:
              componentInputParameter: embeddings
            epochs:
              componentInputParameter: epochs
            fixed:
              runtimeValue:
                constant: '{"data":{"train":"/srv/re2/spans","validation":null,"gate":null,"window":2,"options":{"text_a":null,"text_b":null,"label":null,"group":null,"encoding":null}},"devices":{"strategy":"auto","tpu":null},"beam":[],"cache":true,"metadata":null,"artifacts":null,"factory":null}'
            floor:
              componentInputParameter: floor
            gate:
              componentInputParameter: gate
            max_steps:
              componentInputParameter: max_steps
            node:
              runtimeValue:
                constant: Transform
            positive_label:
              componentInputParameter: positive_label
            preset:
              componentInputParameter: preset
            root:
              runtimeValue:
                constant: /srv/re2/root
            run_id:
              runtimeValue:
                constant: '{{$.pipeline_job_uuid}}'
            seed:
              componentInputParameter: seed
            slice_tolerance:
              componentInputParameter: slice_tolerance
            symmetric:
              componentInputParameter: symmetric
            task:
              componentInputParameter: task
            tolerance:
              componentInputParameter: tolerance
            validation:
              componentInputParameter: validation
            warm_start:
              componentInputParameter: warm_start
            window:
              componentInputParameter: window
        retryPolicy:
          backoffDuration: 30s
          backoffFactor: 2.0
          backoffMaxDuration: 604800s
          maxRetryCount: 2
        taskInfo:
          name: Transform
  inputDefinitions:
    parameters:
      allow:
        defaultValue: ''
        description: Anomalies to train despite, with commas.
        isOptional: true
        parameterType: STRING
      config:
        defaultValue: '{"embeddings": "none", "model": {"dropout": "0.0", "embedding_dim":
          "16", "encoder_layers": "1", "hidden_size": "16", "num_blocks": "1"}, "training":
          {"batch_size": "16", "epochs": "6", "learning_rate": "0.01"}}'
        description: YAML settings, which override the preset.
        isOptional: true
        parameterType: STRING
      data:
        defaultValue: /srv/re2/spans
        description: A file of pairs, or a folder of spans.
        isOptional: true
        parameterType: STRING
      embeddings:
        defaultValue: ''
        description: A WordPiece model, vectors, or none.
        isOptional: true
        parameterType: STRING
      epochs:
        defaultValue: ''
        description: The most passes to make.
        isOptional: true
        parameterType: STRING
      floor:
        defaultValue: '0.5'
        description: The least metric to push.
        isOptional: true
        parameterType: STRING
      gate:
        defaultValue: ''
        description: Pairs that decide the push.
        isOptional: true
        parameterType: STRING
      max_steps:
        defaultValue: ''
        description: The most batches to train on.
        isOptional: true
        parameterType: STRING
      positive_label:
        defaultValue: ''
        description: Its probability is the score.
        isOptional: true
        parameterType: STRING
      preset:
        defaultValue: ''
        description: Named settings, such as base or fast.
        isOptional: true
        parameterType: STRING
      seed:
        defaultValue: ''
        description: The same seed gives the same model.
        isOptional: true
        parameterType: STRING
      slice_tolerance:
        defaultValue: '0.1'
        description: The same for each large slice.
        isOptional: true
        parameterType: STRING
      symmetric:
        defaultValue: 'false'
        description: true makes the texts' order not matter.
        isOptional: true
        parameterType: STRING
      task:
        defaultValue: ''
        description: classification, regression or ranking.
        isOptional: true
        parameterType: STRING
      tolerance:
        defaultValue: '0.05'
        description: How far the metric may fall.
        isOptional: true
        parameterType: STRING
      validation:
        defaultValue: ''
        description: Pairs for early stopping.
        isOptional: true
        parameterType: STRING
      warm_start:
        defaultValue: ''
        description: true starts from the served model.
        isOptional: true
        parameterType: STRING
      window:
        defaultValue: '2'
        description: How many of the newest spans to use.
        isOptional: true
        parameterType: STRING
schemaVersion: 2.1.0
sdkVersion: kfp-2.16.1
---
platforms:
  kubernetes:
    deploymentSpec:
      executors:
        exec-data-accepted:
          pvcMount:
          - constant: re2
            mountPath: /srv/re2
            pvcNameParameter:
              runtimeValue:
                constant: re2
        exec-data-report:
          pvcMount:
          - constant: re2
            mountPath: /srv/re2
            pvcNameParameter:
              runtimeValue:
                constant: re2
        exec-datagate:
          pvcMount:
          - constant: re2
            mountPath: /srv/re2
            pvcNameParameter:
              runtimeValue:
                constant: re2
        exec-evaluator:
          pvcMount:
          - constant: re2
            mountPath: /srv/re2
            pvcNameParameter:
              runtimeValue:
                constant: re2
        exec-examplegen:
          pvcMount:
          - constant: re2
            mountPath: /srv/re2
            pvcNameParameter:
              runtimeValue:
                constant: re2
        exec-examplevalidator:
          pvcMount:
          - constant: re2
            mountPath: /srv/re2
            pvcNameParameter:
              runtimeValue:
                constant: re2
        exec-model-accepted:
          pvcMount:
          - constant: re2
            mountPath: /srv/re2
            pvcNameParameter:
              runtimeValue:
                constant: re2
        exec-model-report:
          pvcMount:
          - constant: re2
            mountPath: /srv/re2
            pvcNameParameter:
              runtimeValue:
                constant: re2
        exec-prepare:
          pvcMount:
          - constant: re2
            mountPath: /srv/re2
            pvcNameParameter:
              runtimeValue:
                constant: re2
        exec-pusher:
          pvcMount:
          - constant: re2
            mountPath: /srv/re2
            pvcNameParameter:
              runtimeValue:
                constant: re2
        exec-resolver:
          pvcMount:
          - constant: re2
            mountPath: /srv/re2
            pvcNameParameter:
              runtimeValue:
                constant: re2
        exec-schemagen:
          pvcMount:
          - constant: re2
            mountPath: /srv/re2
            pvcNameParameter:
              runtimeValue:
                constant: re2
        exec-servingcheck:
          pvcMount:
          - constant: re2
            mountPath: /srv/re2
            pvcNameParameter:
              runtimeValue:
                constant: re2
        exec-statisticsgen:
          pvcMount:
          - constant: re2
            mountPath: /srv/re2
            pvcNameParameter:
              runtimeValue:
                constant: re2
        exec-trainer:
          pvcMount:
          - constant: re2
            mountPath: /srv/re2
            pvcNameParameter:
              runtimeValue:
                constant: re2
        exec-transform:
          pvcMount:
          - constant: re2
            mountPath: /srv/re2
            pvcNameParameter:
              runtimeValue:
                constant: re2
