# Stands in for cert-manager's Certificate, with only the fields that the chart may use.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: { name: certificates.cert-manager.io }
spec:
  group: cert-manager.io
  scope: Namespaced
  names: { kind: Certificate, plural: certificates }
  versions:
    - name: v1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              required: [secretName, issuerRef]
              properties:
                secretName: &string { type: string }
                commonName: *string
                duration: *string
                renewBefore: *string
                dnsNames: &strings { type: array, items: *string }
                uris: *strings
                usages: *strings
                issuerRef:
                  type: object
                  properties: { name: *string, kind: *string, group: *string }
                privateKey:
                  type: object
                  properties: { algorithm: *string, size: { type: integer }, encoding: *string, rotationPolicy: *string }
