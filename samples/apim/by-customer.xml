<!-- The eConnect policy for operations that have a customer. Like APIM's own files, it is not well-formed XML. -->
<policies>
    <inbound>
        <base />
        <set-variable name="issuer" value="@(context.Request.Headers.GetValueOrDefault("Authorization", "").AsJwt()?.Issuer)" />
        <choose>
            <when condition="@((string)context.Variables["issuer"] == "{{first-issuer}}")">
                <validate-jwt header-name="Authorization" require-scheme="Bearer" output-token-variable-name="jwt">
                    <openid-config url="{{first-issuer}}/.well-known/openid-configuration" />
                    <audiences><audience>api</audience></audiences>
                </validate-jwt>
            </when>
            <when condition="@((string)context.Variables["issuer"] == "{{second-issuer}}")">
                <validate-jwt header-name="Authorization" require-scheme="Bearer" output-token-variable-name="jwt">
                    <openid-config url="{{second-issuer}}/.well-known/openid-configuration" />
                    <audiences><audience>api</audience></audiences>
                </validate-jwt>
            </when>
            <otherwise>
                <return-response><set-status code="401" reason="Unauthorized" /></return-response>
            </otherwise>
        </choose>
        <set-variable name="customer" value="@{
            var header = context.Request.Headers.GetValueOrDefault("x-cegid-efacture-customer-identifier", "");
            // Some APIs have it in the path (see the "customers" operations).
            return string.IsNullOrEmpty(header) ? context.Request.MatchedParameters["customerIdentifier"] : header;
        }" />
        <rate-limit-by-key calls="{{customer-calls}}" renewal-period="60"
            counter-key="@("customer:" + (string)context.Variables["customer"])"
            increment-condition="@(context.Response.StatusCode != 401 && context.Response.StatusCode != 403)"
            total-calls-header-name="X-RateLimit-Limit"
            remaining-calls-header-name="X-RateLimit-Remaining"
            retry-after-header-name="Retry-After" />
    </inbound>
    <backend><base /></backend>
    <outbound><base /></outbound>
    <on-error><base /></on-error>
</policies>
