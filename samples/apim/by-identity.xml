<!-- The eConnect policy for operations that have no customer. -->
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
        <rate-limit-by-key calls="{{identity-calls}}" renewal-period="60"
            counter-key="@{ var jwt = (Jwt)context.Variables[&quot;jwt&quot;]; return $"{jwt.Issuer}:{jwt.Subject}"; }"
            total-calls-header-name="X-RateLimit-Limit"
            remaining-calls-header-name="X-RateLimit-Remaining"
            retry-after-header-name="Retry-After" />
    </inbound>
    <backend><base /></backend>
    <outbound><base /></outbound>
    <on-error><base /></on-error>
</policies>
