# A pin passes every gate, so it needs promote too, unless it goes back to where the unit has been healthy.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: holdfast-system.holdfast
  labels:
    app.kubernetes.io/name: holdfast
    app.kubernetes.io/instance: holdfast
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
    - {apiGroups: [""], apiVersions: [v1], resources: [configmaps], operations: [CREATE, UPDATE]}
    namespaceSelector:
      matchLabels:
        kubernetes.io/metadata.name: holdfast-system
  matchConditions:
  - {name: record, expression: "request.name.split('.')[0] == 'holdfast'"}
  variables:
  - name: record
    expression: authorizer.group('').resource('configmaps').namespace(request.namespace).name(request.name)
  - name: now
    expression: object.metadata.?annotations.orValue({})
  - name: before
    expression: "oldObject == null ? {} : oldObject.metadata.?annotations.orValue({})"
  - name: given
    expression: variables.now.filter(key, variables.now[key] != '' && variables.now[key] != variables.before[?key].orValue(''))
  - name: data
    expression: "oldObject == null ? {} : oldObject.?data.orValue({})"
  - name: pin
    expression: variables.now[?'holdfast.dev/pin'].orValue('')
  - name: goesBack
    expression: >-
      variables.pin == 'last-healthy' || variables.pin.matches('^(sha256:)?[0-9a-f]{40,64}$') &&
      variables.data[?'history'].orValue('').matches('"revision":"' + variables.pin + '","time":"[^"]*","state":"Synced"[^}]*"healthy":true')
  validations:
  - expression: "!('holdfast.dev/approve-prune' in variables.given) || variables.record.check('approve').allowed()"
    reason: Forbidden
    message: "holdfast: you lack the right approve on this unit's record"
  - expression: >-
      !('holdfast.dev/promote' in variables.given || 'holdfast.dev/override-window' in variables.given ||
      'holdfast.dev/pin' in variables.given && !variables.goesBack) || variables.record.check('promote').allowed()
    reason: Forbidden
    message: "holdfast: you lack the right promote on this unit's record"
  - expression: >-
      !('holdfast.dev/requested-by' in variables.given || 'holdfast.dev/requested-with' in variables.given) ||
      variables.now[?'holdfast.dev/requested-by'].orValue('') in ['', request.userInfo.username] ||
      oldObject == null && variables.record.check('report').allowed()
    reason: Forbidden
    message: "holdfast: requested-by must be your own name"
  - expression: >-
      object.?data.orValue({}) == variables.data && !('holdfast.dev/held-prune' in variables.given) &&
      (oldObject == null || [
      object.?immutable == oldObject.?immutable, object.?binaryData == oldObject.?binaryData,
      object.metadata.?labels == oldObject.metadata.?labels, object.metadata.?finalizers == oldObject.metadata.?finalizers,
      size(object.metadata.?ownerReferences.orValue([])) <= size(oldObject.metadata.?ownerReferences.orValue([]))
      ].all(same, same)) ||
      variables.record.check('report').allowed()
    reason: Forbidden
    message: "holdfast: only the agent writes what a record says"
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: holdfast-system.holdfast
  labels:
    app.kubernetes.io/name: holdfast
    app.kubernetes.io/instance: holdfast
spec:
  policyName: holdfast-system.holdfast
  validationActions: [Deny]
